# What `cmake --install` puts where. No installed file names the prefix, so the tree may be moved.
# The components are libraries, development, tools and ffmpeg.

include(CMakePackageConfigHelpers)

# pkg-config and find_package report the version of the MXL API that Weft implements.
file(READ ${PROJECT_SOURCE_DIR}/include/mxl/version.h header)
string(REGEX MATCH "MAJOR ([0-9]+).*MINOR ([0-9]+).*PATCH ([0-9]+)" _ "${header}")
set(mxl_api_version ${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3})

# Links a target with the search path that it is installed with. To change that path later, CMake
# would pad it with empty entries, and those make the loader search the current folder.
function(weft_search_path target path)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${path})
  set_target_properties(${target} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# This target builds everything that is installed, and no tests. scripts/demo builds it, so that
# `cmake --install` works afterwards. Whatever makes an installed file must be a dependency of it.
add_custom_target(weft-installable)

# weft_install_targets(TARGET... WITH INSTALL_ARGUMENT...)
function(weft_install_targets)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" WITH)
  install(TARGETS ${arg_UNPARSED_ARGUMENTS} ${arg_WITH})
  add_dependencies(weft-installable ${arg_UNPARSED_ARGUMENTS})
endfunction()

# ---- The libraries ----

# The MXL SDK has these two targets for programs that load its libraries by hand.
foreach(headers mxl-headers mxl-fabrics-headers)
  add_library(${headers} INTERFACE)
  add_library(mxl::${headers} ALIAS ${headers})
  target_include_directories(${headers} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()

# libmxl-fabrics works only with the libmxl of its own release, which lies beside it.
weft_search_path(mxl-fabrics $ORIGIN)

# The SDK's Rust binding loads libmxl.so by that name, so the unversioned links are needed to run.
weft_install_targets(mxl mxl-fabrics mxl-headers mxl-fabrics-headers WITH
  EXPORT mxl-targets
  LIBRARY COMPONENT libraries
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# ---- What programs are built with ----

install(DIRECTORY include/ TYPE INCLUDE COMPONENT development)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/weft COMPONENT development)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mxl)
configure_file(cmake/mxl-config.cmake.in mxl-config.cmake @ONLY)
write_basic_package_version_file(mxl-config-version.cmake
  VERSION ${mxl_api_version} COMPATIBILITY SameMajorVersion)
install(EXPORT mxl-targets NAMESPACE mxl:: DESTINATION ${config_folder} COMPONENT development)
install(FILES ${PROJECT_BINARY_DIR}/mxl-config.cmake ${PROJECT_BINARY_DIR}/mxl-config-version.cmake
        DESTINATION ${config_folder} COMPONENT development)

# pkg-config leaves the system's own folders out of its flags only if they are spelled plainly.
if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
  set(pc_prefix /usr)
else()
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX
             BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE up)
  set(pc_prefix "\${pcfiledir}/${up}")
endif()
cmake_path(APPEND pc_libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
cmake_path(APPEND pc_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
foreach(library libmxl libmxl-fabrics)
  configure_file(cmake/${library}.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endforeach()

if(NOT WEFT_TOOLS)
  return()
endif()

# ---- The tools ----

# weft must get Weft's libraries even where LD_LIBRARY_PATH leads to the MXL SDK's, and that takes
# an RPATH, not a RUNPATH. An RPATH would also overrule the user's choice of libfabric, so it names
# a private folder, with links to just the two.
set(private_folder ${CMAKE_INSTALL_LIBDIR}/weft)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/to-install)
add_executable(weft-installed $<TARGET_OBJECTS:weft>)
target_link_libraries(weft-installed PRIVATE $<TARGET_PROPERTY:weft,LINK_LIBRARIES>)
target_link_options(weft-installed PRIVATE LINKER:--disable-new-dtags)
set_target_properties(weft-installed PROPERTIES
  OUTPUT_NAME weft LINKER_LANGUAGE C RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/to-install)
weft_search_path(weft-installed $ORIGIN/${bin_to_lib}/weft)
foreach(library libmxl.so.1 libmxl-fabrics.so.1)
  set(link ${PROJECT_BINARY_DIR}/to-install/${library})
  file(CREATE_LINK ../${library} ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION ${private_folder} COMPONENT tools)
endforeach()

weft_install_targets(weft-installed weft-shim WITH COMPONENT tools)
weft_install_targets(weft-inject-audit weft-inject-witness WITH
  DESTINATION ${private_folder} COMPONENT tools)

# The module finds libmxl already loaded, so it needs no search path.
if(TARGET weft-ffmpeg)
  set_target_properties(weft-ffmpeg PROPERTIES SKIP_BUILD_RPATH ON)
  weft_install_targets(weft-ffmpeg WITH DESTINATION ${private_folder} COMPONENT ffmpeg)
endif()

# man/CMakeLists.txt says which builds have no pages for the commands.
add_dependencies(weft-installable weft-man)
install(DIRECTORY ${PROJECT_BINARY_DIR}/man/man1 TYPE MAN COMPONENT tools OPTIONAL)
install(DIRECTORY ${PROJECT_BINARY_DIR}/man/man3 TYPE MAN COMPONENT development)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/weft COMPONENT tools)
install(FILES packaging/relay.json DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/weft COMPONENT tools)
install(FILES packaging/monitoring/alerts.yml packaging/monitoring/dashboard.json
        DESTINATION ${CMAKE_INSTALL_DATADIR}/weft/monitoring COMPONENT tools)

install(FILES packaging/completion/weft.bash RENAME weft
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT tools)
install(FILES packaging/completion/weft.zsh RENAME _weft
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions COMPONENT tools)
install(FILES packaging/completion/weft.fish
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d COMPONENT tools)

# systemd looks in lib/, whatever the libdir is.
install(FILES packaging/systemd/weft.service packaging/systemd/weft@.service
        DESTINATION lib/systemd/system COMPONENT tools)
install(FILES packaging/systemd/weft.sysusers RENAME weft.conf
        DESTINATION lib/sysusers.d COMPONENT tools)
