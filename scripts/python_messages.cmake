# Makes the messages build quickly on the ROS wheels, whose generators are pinned. build_ros.py has CMake include it
# after each project(). A build on a sourced ROS 2 install does not use it.

# The wheels have no C++ client library, so nothing there could use the four C++ generators' code. They are taken off
# the list of generators just before it is read.
macro(drop_cpp_generators variable access)
  if("${access}" STREQUAL "READ_ACCESS")
    list(FILTER ${variable} EXCLUDE REGEX "^[a-z_]+_cpp:")
  endif()
endmacro()
variable_watch(AMENT_EXTENSIONS_rosidl_generate_idl_interfaces drop_cpp_generators)

# Each library is compiled as one file. Apart, its many small files spend their time reading the same headers.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# The type descriptions cannot be joined, as they all define static variables of the same names.
function(keep_descriptions_apart)
  if(TARGET ${PROJECT_NAME}__rosidl_generator_c)
    get_target_property(sources ${PROJECT_NAME}__rosidl_generator_c SOURCES)
    list(FILTER sources INCLUDE REGEX "__description\\.c$")
    set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()
cmake_language(DEFER CALL keep_descriptions_apart)
