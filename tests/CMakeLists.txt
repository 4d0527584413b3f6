pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE cli PkgConfig::CRITERION m)
target_compile_definitions(unit_tests PRIVATE TEST_LOGS="${CMAKE_CURRENT_SOURCE_DIR}/logs"
    TEST_WORKLOADS="${CMAKE_CURRENT_SOURCE_DIR}/workloads")

# The live tests build these themselves. They are listed for the linter.
add_library(native_workloads OBJECT EXCLUDE_FROM_ALL
    workloads/callback.c workloads/embedder.c workloads/host.c workloads/native.c
    workloads/inlines.c workloads/watchpoints.c bench/programs/empty_probe.c
    bench/programs/neighbour.c)

add_executable(list_loaded tools/list_loaded.c)
target_link_libraries(list_loaded PRIVATE cli)
