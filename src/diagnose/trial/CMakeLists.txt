pkg_check_modules(LIBFABRIC REQUIRED libfabric>=1.17)

add_library(weft_trial STATIC channel.c operation.c sandbox.c setup.c side.c transfer.c trial.c)
target_include_directories(weft_trial SYSTEM PUBLIC ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(weft_trial PUBLIC weft_base)
