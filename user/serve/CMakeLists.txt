# A program of its own, so that the one with privileges links no HTTP and no TLS.
pkg_check_modules(HTTP REQUIRED IMPORTED_TARGET libmicrohttpd libcurl)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(allocbpf-serve ${sources})
target_link_libraries(allocbpf-serve PRIVATE formats log PkgConfig::HTTP)
