add_library(contracts INTERFACE)
target_include_directories(contracts INTERFACE .)
target_link_libraries(contracts INTERFACE PkgConfig::GLIB)
