pkg_check_modules(LIBFABRIC REQUIRED libfabric>=1.17)

add_library(weft_trial STATIC message.c operation.c sandbox.c setup.c transfer.c trial.c worker.c)
target_include_directories(weft_trial SYSTEM PUBLIC ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(weft_trial PUBLIC weft_base)
