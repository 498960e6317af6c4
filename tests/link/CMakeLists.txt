# Formats are written as {V210, 1920, 1080}, with the rest left to their defaults.
add_compile_options(-Wno-missing-field-initializers)

weft_c_tests(backends LIBRARIES weft_link mxl)
weft_c_tests(liveness LIBRARIES weft_link)
weft_c_tests(congestion LIBRARIES weft_link)
pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl)
weft_c_tests(tls LIBRARIES weft_base mxl PkgConfig::OPENSSL)

# These drive real links through the Fabrics API, with the fixture of tests/fabrics.
foreach(name authentication channels nics providers shared_cq)
  weft_c_tests(${name} LIBRARIES weft_fabrics_fixture weft_link weft_standin_support LABELS fabric)
endforeach()
weft_c_tests(direct LIBRARIES weft_fabrics_fixture weft_link)
weft_c_tests(damage SOURCES ${PROJECT_SOURCE_DIR}/src/cli/faults.c LIBRARIES weft_fabrics_fixture)
weft_c_tests(closing LIBRARIES weft_fabrics_fixture LABELS fabric)
weft_c_tests(encryption SOURCES relay.c LIBRARIES weft_fabrics_fixture LABELS fabric)
weft_c_tests(lanes SOURCES relay.c LIBRARIES weft_fabrics_fixture LABELS fabric)
