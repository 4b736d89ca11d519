file(GLOB topics CONFIGURE_DEPENDS *.cpp)
taskscope_test_program(contract ${topics})
taskscope_test_on_threads(contract 1 2 8)
# At -Og, g++ 12 takes the constructor of std::stop_source for a read of an uninitialised object.
target_compile_options(contract PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
