#!/usr/bin/env bash
# cmake --install into a prefix that is then moved, and what is built against it.
source "$(dirname "$0")/user.sh"

test_weft_finds_its_helpers() {
    install_build
    check_helpers
}

test_the_alert_rules_and_the_dashboard_are_installed() {
    install_build
    diff -r "$WEFT_SOURCE/packaging/monitoring" "$prefix/share/weft/monitoring" || fail "they differ"
}

test_weft_keeps_its_libraries_and_yields_on_libfabric() {
    install_build
    library sdk/libmxl.so.1 ''
    library sdk/libmxl-fabrics.so.1 ''
    LD_LIBRARY_PATH=$PWD/sdk loads "$prefix/bin/weft" libmxl.so.1 "$libdir"
    LD_LIBRARY_PATH=$PWD/sdk loads "$prefix/bin/weft" libmxl-fabrics.so.1 "$libdir"

    # A prefix such as /usr has a libfabric, and the site's must still win.
    library "$libdir/libfabric.so.1" ''
    library site/libfabric.so.1 ''
    LD_LIBRARY_PATH=$PWD/site expect 1 weft probe --local -p tcp
    contains err "$PWD/site/libfabric.so.1 is not libfabric"
}

test_no_search_path_leads_to_the_build_or_the_current_folder() {
    install_build
    readelf -d "$prefix/bin/weft" "$libdir"/*.so "$libdir"/weft/*.so | grep PATH >paths
    lacks paths "$WEFT_BUILD"
    readelf -d "$WEFT_BUILD/bin/weft" "$WEFT_BUILD"/lib/*.so | grep PATH >>paths
    ! grep -E '\[:|::|:\]' paths || fail "a search path has an empty entry"
}

test_examples_build_through_pkg_config() {
    install_build
    quietly pkg-config --atleast-version=1.1 libmxl libmxl-fabrics
    build_examples_with_pkg_config
    loads programs/send-flow libmxl-fabrics.so.1 "$libdir"
    run_examples
}

test_examples_build_through_cmake() {
    install_build
    build_examples_with_cmake
    loads programs/send-flow libmxl.so.1 "$libdir"
    run_examples
}

test_the_libraries_alone_can_be_loaded_without_a_version() {
    local name
    DESTDIR=$PWD/staged quietly cmake --install "$WEFT_BUILD" --component libraries
    for name in libmxl.so libmxl-fabrics.so; do
        [ -n "$(find -L staged -type f -name $name)" ] || fail "a run-time install lacks $name"
    done
}

test_find_package_has_the_sdks_targets_and_versions() {
    install_build
    cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(consumer NONE)
find_package(mxl 2.0 CONFIG QUIET)
if(mxl_FOUND)
  message(FATAL_ERROR "it claims another major version")
endif()
find_package(mxl 1.0 CONFIG REQUIRED PATHS ${folder})
find_package(mxl 1.1 CONFIG REQUIRED)
foreach(name mxl mxl-fabrics mxl-headers mxl-fabrics-headers)
  get_target_property(headers mxl::${name} INTERFACE_INCLUDE_DIRECTORIES)
  message("${name} of weft ${mxl_WEFT_VERSION} has ${headers}")
endforeach()
END
    quietly cmake -S . -B built -G Ninja -Dmxl_DIR="$libdir/cmake/mxl" -Dfolder="$libdir/cmake"
    [ "$(grep -cF "of $(weft --version) has $prefix/include" log)" = 4 ] || fail "$(cat log)"
}

run_case "$@"
