# What users get: libebm, the program that is its client, and their installation.
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
add_library(libebm SHARED $<TARGET_OBJECTS:ebm_internal>)
target_link_libraries(libebm PRIVATE ebm_internal)
target_include_directories(libebm INTERFACE ${PROJECT_SOURCE_DIR}/include)
# Capstone and jansson keep pointers to allocators in it, so it is never unloaded.
target_link_options(libebm PRIVATE LINKER:--version-script=${exports},-z,nodelete)
# Before version 1, a minor release may change the ABI.
set_target_properties(libebm PROPERTIES OUTPUT_NAME ebm VERSION ${PROJECT_VERSION} LINK_DEPENDS ${exports}
                                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(ebm ${cli_sources})
target_link_libraries(ebm PRIVATE libebm ${CMAKE_DL_LIBS})

# Installed files find each other by relative paths, so the prefix can be chosen at install time, or moved.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
set_target_properties(ebm PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
configure_file(cmake/ebm.pc.in ebm.pc @ONLY)
install(TARGETS ebm libebm)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/ebm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/starter.db DESTINATION ${CMAKE_INSTALL_DATADIR}/ebm OPTIONAL)
install(FILES LICENSE TYPE DOC)
install(FILES examples/match.c examples/name_in_ida.py DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(FILES shell/ebm.bash RENAME ebm DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES shell/_ebm DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES shell/ebm.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# The man page comes from the program's own --help.
install(CODE "execute_process(COMMAND \"${PROJECT_SOURCE_DIR}/tools/make-manual\" \"$<TARGET_FILE:ebm>\"
                              OUTPUT_FILE \"${PROJECT_BINARY_DIR}/ebm.1\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${PROJECT_BINARY_DIR}/ebm.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# Nothing builds this by default. It gives clang-tidy the example's flags.
add_executable(example-match EXCLUDE_FROM_ALL examples/match.c)
target_link_libraries(example-match PRIVATE libebm)
