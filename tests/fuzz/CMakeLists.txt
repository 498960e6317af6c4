# Each target is built for libFuzzer by scripts/fuzz, and otherwise as a test that replays its seeds
# and the inputs in corpus/.
add_compile_options(-Wno-missing-field-initializers)

# Sends the product's calls of each function NAME to the target's __wrap_NAME.
function(weft_wrap target)
  list(TRANSFORM ARGN PREPEND LINKER:--wrap=)
  target_link_options(${target} PUBLIC ${ARGN})
endfunction()

add_library(weft_fuzz STATIC harness/flows.c harness/fuzz.c harness/offline.c)
target_link_libraries(weft_fuzz PUBLIC weft_fabrics_content mxl weft_base)
weft_wrap(weft_fuzz getaddrinfo)

add_library(weft_fuzz_peer OBJECT harness/peer.c)
target_link_libraries(weft_fuzz_peer PUBLIC weft_link)
weft_wrap(weft_fuzz_peer random_fill net_accept redial_step ofi_providers_get ofi_provider_limits
          ofi_channel_accept ofi_channel_dial shared_accept shared_dial stream_dial)

add_library(weft_fuzz_replay OBJECT harness/replay.c)
add_library(weft_fuzz_libfuzzer OBJECT EXCLUDE_FROM_ALL harness/libfuzzer.c)
add_library(weft_fuzz_json OBJECT EXCLUDE_FROM_ALL harness/json_mutator.c)
set_property(TARGET weft_fuzz weft_fuzz_libfuzzer weft_fuzz_json APPEND PROPERTY COMPILE_OPTIONS
             $<$<C_COMPILER_ID:Clang>:-fno-sanitize=fuzzer-no-link>)

# weft_fuzz_target(NAME [JSON] [SOURCES ...] [LIBRARIES ...])
function(weft_fuzz_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg JSON "" "SOURCES;LIBRARIES")
  set(target fuzz-${name})
  add_executable(${target} ${name}.c ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} weft_fuzz)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  if(WEFT_SANITIZE MATCHES fuzzer)
    target_link_libraries(${target} PRIVATE weft_fuzz_libfuzzer -fsanitize=fuzzer)
    if(arg_JSON)
      target_link_libraries(${target} PRIVATE weft_fuzz_json)
    endif()
    return()
  endif()
  target_link_libraries(${target} PRIVATE weft_fuzz_replay)
  file(GLOB inputs CONFIGURE_DEPENDS corpus/${name}/*)
  add_test(NAME fuzz/${name} COMMAND ${target} ${inputs})
  set_tests_properties(fuzz/${name} PROPERTIES TIMEOUT 120)
endfunction()

# What the libraries do not export is linked from their objects.
pkg_check_modules(UUID REQUIRED IMPORTED_TARGET uuid)
set(flow "$<FILTER:$<TARGET_OBJECTS:mxl>,INCLUDE,/(definition|options|folder|status)[.]c>")
set(fabrics $<TARGET_OBJECTS:mxl-fabrics> weft_protocol weft_link)
set(sdk "$<FILTER:$<TARGET_OBJECTS:mxl-fabrics>,INCLUDE,/(sdk/receiver|regions|report)[.]c>")
set(notices "$<FILTER:$<TARGET_OBJECTS:weft-shim>,INCLUDE,/receiver[.]c>")

weft_fuzz_target(definition JSON LIBRARIES ${flow} PkgConfig::UUID)
weft_fuzz_target(options JSON LIBRARIES ${flow} ${fabrics} PkgConfig::UUID)
weft_fuzz_target(target_info JSON LIBRARIES mxl-fabrics)
weft_fuzz_target(configuration JSON LIBRARIES weft_relay)
weft_fuzz_target(manifest JSON LIBRARIES weft_inject)
weft_fuzz_target(wav LIBRARIES weft_media)
weft_fuzz_target(elf LIBRARIES weft_inject)
weft_fuzz_target(domain LIBRARIES weft_relay)
weft_fuzz_target(api JSON LIBRARIES weft_relay)
weft_fuzz_target(answers JSON LIBRARIES weft_relay)
weft_wrap(fuzz-answers client_finish mirror_open queues_start workers_have_room
          task_start task_stop task_sample)
weft_fuzz_target(listener LIBRARIES weft_fuzz_peer weft_link)
weft_fuzz_target(dialer LIBRARIES weft_fuzz_peer weft_link)
weft_fuzz_target(messages LIBRARIES weft_protocol)
weft_fuzz_target(replies LIBRARIES weft_protocol)
weft_fuzz_target(sdk_protocol LIBRARIES ${sdk} weft_protocol weft_link)
weft_fuzz_target(notices LIBRARIES ${notices})
target_include_directories(fuzz-notices SYSTEM PRIVATE ${LIBFABRIC_INCLUDE_DIRS})
