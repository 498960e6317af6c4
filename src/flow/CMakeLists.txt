pkg_check_modules(UUID REQUIRED IMPORTED_TARGET uuid)

add_library(mxl SHARED
  continuous.c create.c discrete.c domain.c epoch.c event_file.c event_merge.c events.c
  file.c folder.c gaps.c grains.c group.c
  instance.c options.c ranges.c reader.c ring.c samples.c set.c slices.c slot.c status.c time.c wait.c watcher.c
  writer.c writer_lock.c damage.c placeholder.c prompt.c sentinel.c)
add_library(mxl::mxl ALIAS mxl)
target_include_directories(mxl INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(mxl PRIVATE weft_diagnostics weft_format PkgConfig::UUID)
set_target_properties(mxl PROPERTIES SOVERSION 1)
weft_exports(mxl libmxl.map)
