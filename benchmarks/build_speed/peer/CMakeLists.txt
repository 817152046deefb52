cmake_minimum_required(VERSION 3.31) # The first with unity builds of CUDA.
include(workload.cmake)
project(peer LANGUAGES ${LANGUAGE})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS generate.py k.j2)
execute_process(
  COMMAND ${PYTHON} generate.py k.j2 ${CMAKE_BINARY_DIR}/generated ${EXTENSION} ${ROWS} ${COLUMNS}
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  OUTPUT_VARIABLE sources)

add_library(k STATIC ${sources})
target_include_directories(k PRIVATE include)
set_target_properties(k PROPERTIES POSITION_INDEPENDENT_CODE ON CUDA_ARCHITECTURES "${ARCHS}")
