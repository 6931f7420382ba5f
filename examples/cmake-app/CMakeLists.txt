# SPDX-License-Identifier: GPL-2.0-or-later
# A library and its tests, as a project might have them; see docs/ci.md.
cmake_minimum_required(VERSION 3.20)
project(channel C)
add_compile_options(-Wall -Wextra)

add_library(channel SHARED channel.c)
target_link_libraries(channel PRIVATE rdmacm ibverbs)

enable_testing()
foreach(role server client)
  add_executable(${role} ${role}.c)
  target_link_libraries(${role} channel)
  add_test(NAME ${role} COMMAND ${role})
endforeach()
set_tests_properties(server PROPERTIES LABELS node0 TIMEOUT 120)
set_tests_properties(client PROPERTIES LABELS node1 TIMEOUT 120)
