cmake_minimum_required(VERSION 3.16)
project(sim2real_bridge)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(rosidl_default_generators REQUIRED)

file(GLOB messages CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES builtin_interfaces)

# ament_python_install_package would collide with the generated package of the same name.
# The generator also leaves an empty __init__.py there, which ours must replace.
install(CODE "file(REMOVE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${PYTHON_INSTALL_DIR}/${PROJECT_NAME}/__init__.py\")")
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN "*.pyc" EXCLUDE PATTERN "__pycache__" EXCLUDE)
install(DIRECTORY config examples launch DESTINATION share/${PROJECT_NAME}
  PATTERN "*.pyc" EXCLUDE PATTERN "__pycache__" EXCLUDE)

# One script serves every node: its file name selects which.
foreach(node
    frame_checker observation_normalizer policy_runner trajectory_relay sim_robot reach_task
    recorder drift_monitor
    frame_checker_and_observation_normalizer_and_policy_runner)
  install(PROGRAMS resource/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(FILES resource/sim2real_bridge.perspective DESTINATION share/${PROJECT_NAME}/resource)
install(PROGRAMS resource/sim2real DESTINATION bin)

include(CTest)
if(BUILD_TESTING)
  add_test(NAME pytest WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND python3 -m pytest --junit-xml ${CMAKE_CURRENT_BINARY_DIR}/pytest.xml)
  set_tests_properties(pytest PROPERTIES TIMEOUT 3600)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
