include(GNUInstallDirs)

# The manual is made from --help, so that the two cannot differ.
add_custom_command(
    OUTPUT allocbpf.1.gz
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/manual.sh $<TARGET_FILE:allocbpf> > allocbpf.1
    COMMAND gzip -9nf allocbpf.1
    DEPENDS allocbpf manual.sh
    VERBATIM)
add_custom_target(manual ALL DEPENDS allocbpf.1.gz)

# One file for any host. The layers are taken as plain archives, without their shared libraries.
pkg_check_modules(EVERY QUIET glib-2.0 libbpf libelf libdw capstone jansson zlib liblzma)
get_property(layer_files GLOBAL PROPERTY LAYER_FILES)
add_executable(allocbpf-static EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/user/cli/main.c)
add_dependencies(allocbpf-static cli)
target_compile_definitions(allocbpf-static PRIVATE ALLOCBPF_STATIC)
target_include_directories(allocbpf-static PRIVATE $<TARGET_PROPERTY:cli,INCLUDE_DIRECTORIES>)
target_link_options(allocbpf-static PRIVATE -static-pie -s)
target_link_libraries(allocbpf-static PRIVATE
    -Wl,--start-group ${layer_files} ${EVERY_STATIC_LDFLAGS} ${IBERTY} -Wl,--end-group)

set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(TARGETS allocbpf)
install(TARGETS allocbpf-serve DESTINATION ${CMAKE_INSTALL_BINDIR}/../lib/allocbpf)
install(FILES systemd/allocbpf.service DESTINATION lib/systemd/system)
install(FILES systemd/allocbpf.default DESTINATION ${CMAKE_INSTALL_DATADIR}/allocbpf)
install(DIRECTORY monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/allocbpf)
# Only the .deb has a file in /etc, since only dpkg would keep a user's changes to it.
install(CODE "if(\"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" MATCHES _CPack_Packages)
    file(INSTALL DESTINATION \"\${CMAKE_INSTALL_PREFIX}/../etc/default\" TYPE FILE RENAME allocbpf
         FILES \"${CMAKE_CURRENT_SOURCE_DIR}/systemd/allocbpf.default\")
endif()")
if(TARGET allocbpf_marker)
    install(TARGETS allocbpf_marker)
    # allocbpf looks for them in ../lib/allocbpf.
    install(TARGETS mono-profiler-allocbpf allocbpf_coreclr
            DESTINATION ${CMAKE_INSTALL_BINDIR}/../lib/allocbpf)
endif()
install(FILES ../include/allocbpf/marker.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/allocbpf)
install(FILES ../user/agent/Window.cs DESTINATION ${CMAKE_INSTALL_DATADIR}/allocbpf)
install(DIRECTORY ../user/agent/tests DESTINATION ${CMAKE_INSTALL_DATADIR}/allocbpf)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/allocbpf.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash RENAME allocbpf
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
# Debian's zsh looks in the first under /usr, and in the second under /usr/local.
foreach(place vendor-completions site-functions)
    install(FILES completion.zsh RENAME _allocbpf DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${place})
endforeach()
install(FILES ../LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ../README.md ../CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The allocbpf authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "eBPF profiler for .NET and Mono")
set(CPACK_PACKAGE_DESCRIPTION "Shows who allocates what in a process that is already running, \
and where\nits time goes. It needs no restart, no flag and no code loaded into it.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS ${CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
include(CPack)
