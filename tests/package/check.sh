#!/usr/bin/env bash
# usage: check.sh CHECK SOURCE BUILD
# Runs one of the checks at the end of this file, in a scratch folder under BUILD.
#
# Every step runs every time. But a check that has passed keeps its build folders for as long as
# nothing that it reads changes, which spares the next run the compiling.
set -euo pipefail
check=$1 source=$2 build=$3
scratch=$build/tests/package/$check
unset CXXFLAGS CMAKE_BUILD_TYPE

fingerprint() {
  local folders=({core,joiners,integration})
  [[ $check != headers ]] || folders=({core,joiners,integration}/{include,CMakeLists.txt})
  {
    echo "$source $CMAKE_GENERATOR $TBB_DIR"
    "$CXX" --version
    cmake --version
    cd "$source"
    find CMakeLists.txt cmake tests/package "${folders[@]}" "$build/CMakeCache.txt" -type f -print0 |
      sort -z | xargs -0 cksum
  } | cksum
}

inputs=$(fingerprint)
[[ -f $scratch/passed && $(<"$scratch/passed") == "$inputs" ]] || rm -rf "$scratch"
mkdir -p "$scratch/builds"
cd "$scratch"
find . -mindepth 1 -maxdepth 1 ! -name builds -exec rm -rf {} +
cp -rp "$source/tests/package/user" user

# As on a machine that has oneTBB and nothing else.
only_tbb=(--no-warn-unused-cli -DCMAKE_DISABLE_FIND_PACKAGE_{spdlog,nlohmann_json,doctest,benchmark,CLI11,PkgConfig}"=ON")

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# lacks WHAT GREP_ARGUMENTS...: fails if grep finds anything, or cannot look.
lacks() {
  local status=0
  grep "${@:2}" || status=$?
  ((status == 1)) || fail "$1"
}

# refused MESSAGE CMAKE_ARGUMENTS...: configuring stops with one error, which holds MESSAGE.
refused() {
  if cmake -B "builds/refused_${1//[^a-zA-Z0-9]/_}" "${@:2}" >log 2>&1; then fail "no error: $1"; fi
  cat log
  [[ $(grep -c '^CMake Error' log) == 1 ]] || fail "not exactly one error"
  [[ $(tr -s ' \n' ' ' <log) == *"$1"* ]] || fail "the error does not say: $1"
}

install_and_move() {
  cmake --install "$build" --prefix "$scratch/first" >/dev/null
  mv first moved
  lacks "the package names a folder of this machine" -rIF -e "$source" -e "$build" -e "$scratch" moved
}

handler_runs() {
  cmake -S user -B builds/out "${only_tbb[@]}" "$@"
  cmake --build builds/out
  [[ $(builds/out/handler) == 42 ]] || fail "the user's program gave a wrong answer"
  grep '"command".*handler.cpp' builds/out/compile_commands.json >handler_command
  lacks "the user's program inherits a flag" -E ' -(W|f|O|DTASKSCOPE)' handler_command
}

# builds_only_the_library FOLDER: apart from the user's own program.
builds_only_the_library() {
  grep -o 'CMakeFiles/[^/]*\.dir' "$1/compile_commands.json" >targets
  lacks "more than the library is built" -Ev '/(taskscope|handler)\.dir' targets
}

commit_the_working_tree() {
  git init --quiet --initial-branch=main "$1"
  cp -r "$source"/{CMakeLists.txt,cmake,core,joiners,integration,tests,bench,docs} "$1"
  git -C "$1" add .
  git -C "$1" -c user.name=test -c user.email=test@localhost -c commit.gpgSign=false \
    commit --quiet --message="The working tree"
}

# asio_after LINES...: preprocesses those lines and then asio.hpp, and prints its choice or its error.
asio_after() {
  printf '%s\n' "$@" '#include <taskscope/integration/asio.hpp>' |
    "$CXX" -std=c++20 -E -x c++ - -I"$source"/{core,integration}/include 2>&1 |
    grep -oE 'inline namespace on_[a-z]+_asio|error: .*' || true
}

pack() {
  cpack --config "$build/CPackConfig.cmake" -G "$1" -B packed
  mkdir unpacked
}

case $check in
  installed)
    install_and_move
    finds=(-DCMAKE_PREFIX_PATH="$scratch/moved")
    handler_runs "${finds[@]}" -DVERSION=0.1
    cmake -S user -B builds/full "${finds[@]}" -DCOMPONENTS=integration --no-warn-unused-cli \
      -DCMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON
    cmake --build builds/full --target inspector
    [[ $(builds/full/inspector) == *'"inspected"'* ]] || fail "the integration component gave no snapshot"
    refused 'compatible with requested version "9.0"' -S user "${finds[@]}" -DVERSION=9.0
    refused "component integration needs spdlog" -S user "${finds[@]}" "${only_tbb[@]}" -DCOMPONENTS=integration
    refused "component typo is not installed" -S user "${finds[@]}" -DCOMPONENTS=typo
    refused "taskscope needs oneTBB" -S user "${finds[@]}" -DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON
    ;;
  headers)
    install_and_move
    cmake -S user -B builds/out -DCMAKE_PREFIX_PATH="$scratch/moved" -DCOMPONENTS=integration \
      -DHEADERS="$scratch/moved/include" -DCMAKE_NO_SYSTEM_FROM_IMPORTED=ON
    cmake --build builds/out --target headers
    ;;
  asio)
    boost='#include <boost/asio/error.hpp>' standalone='#include <asio/error.hpp>'
    [[ $(asio_after) == *on_boost_asio ]] || fail "Boost's Asio is not the default"
    [[ $(asio_after "$standalone") == *on_standalone_asio ]] || fail "the included Asio is not used"
    [[ $(asio_after "$boost" "$standalone") == *"Both Asios are included"* ]] || fail "no error for both"
    [[ $(asio_after "$boost" '#define TASKSCOPE_USE_STANDALONE_ASIO') == *on_standalone_asio ]] ||
      fail "the macro does not choose"
    lacks "Asio is included for users who did not ask for it" -rnE '#include.*asio' --exclude=asio.hpp \
      "$source"/{core,joiners,integration/include,integration/src}
    ;;
  fetched)
    [[ -d builds/repository ]] || commit_the_working_tree builds/repository
    handler_runs -DREPOSITORY="file://$scratch/builds/repository"
    builds_only_the_library builds/out
    cmake --install builds/out --prefix "$scratch/theirs"
    [[ ! -e theirs ]] || fail "the user's install step installs taskscope"
    cmake -S user -B builds/full -DREPOSITORY="file://$scratch/builds/repository" -DTASKSCOPE_INTEGRATION=ON
    grep -q inspector.cpp builds/full/compile_commands.json || fail "TASKSCOPE_INTEGRATION adds no target"
    lacks "TASKSCOPE_INTEGRATION brings in the examples" /examples/ builds/full/compile_commands.json
    ;;
  tgz)
    pack TGZ
    tar -xf packed/*.tar.gz -C unpacked --strip-components=1
    handler_runs -DCMAKE_PREFIX_PATH="$scratch/unpacked"
    ;;
  deb)
    pack DEB
    [[ $(dpkg-deb --field packed/*.deb Depends) == libtbb-dev* ]] || fail "the DEB does not need oneTBB"
    dpkg-deb --extract packed/*.deb unpacked
    handler_runs -DCMAKE_PREFIX_PATH="$scratch/unpacked/usr"
    ;;
  library_alone)
    cmake -S "$source" -B builds/out "${only_tbb[@]}" -DBUILD_TESTING=OFF -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    builds_only_the_library builds/out
    grep -q -- ' -O[23] ' builds/out/compile_commands.json || fail "the default build is not optimised"
    ;;
  requirements)
    unset TBB_DIR
    elsewhere=(-S "$source" -DCMAKE_FIND_ROOT_PATH="$scratch/root" -DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY)
    refused "needs oneTBB 2021.8 or newer, but found none" "${elsewhere[@]}"
    mkdir -p root/usr/lib/cmake/TBB
    touch root/usr/lib/cmake/TBB/TBBConfig.cmake
    echo 'set(PACKAGE_VERSION 2021.5.0)' >root/usr/lib/cmake/TBB/TBBConfigVersion.cmake
    refused "needs oneTBB 2021.8 or newer, but found 2021.5.0" "${elsewhere[@]}"
    echo 'set(CMAKE_CXX_COMPILER_VERSION 11.4.0)' >old_compiler.cmake
    refused "needs g++ 12 or clang 16" -S "$source" -DCMAKE_PROJECT_INCLUDE="$scratch/old_compiler.cmake"
    refused "needs Linux, but this build is for FreeBSD" -S "$source" -DCMAKE_SYSTEM_NAME=FreeBSD
    ;;
  layers)
    cd "$source"
    lacks "joiners/ names one of core's internals" -rnE --include='*.[ch]pp' 'detail::|namespace.*detail' joiners
    lacks "a layer includes an internal header of core" -rnP '#include(?! <boost/).*(detail/|core/|\.\./\.\./)' joiners integration
    lacks "core/ or joiners/ needs more than oneTBB" -rnE '#include.*(spdlog|nlohmann|integration)' core joiners
    lacks "core/ includes joiners/" -rnE '#include <taskscope/(joiners/|forms/|parts/|open|taskscope)' core
    cd core/src
    layers=(os tbb task tree report cancel sched api service)
    [[ $(ls | sort) == $(printf '%s\n' "${layers[@]}" | sort) ]] || fail "core/src has a folder that is no layer"
    for ((index = 0; index + 1 < ${#layers[@]}; ++index)); do
      later=$(IFS='|' && echo "${layers[*]:index+1}")
      lacks "${layers[index]}/ includes a later layer" -rnE "#include \"($later)/" "${layers[index]}"
    done
    lacks "an include does not name its layer" -rnE '#include "([^/]*"|\.)' .
    # A header and its .cpp are one module. tsort fails on a cycle, and names its members.
    grep -roE '#include "[^"]+' -- * | sed -E 's/\.[ch]pp(:#include ")?/ /g' | tsort >/dev/null ||
      fail "modules of core/src include each other"
    lacks "tbb::detail is named outside the bridge" -rn 'tbb::detail' --exclude='bridge.*' . ../include
    ;;
  *) fail "there is no check named $check" ;;
esac
echo "$inputs" >"$scratch/passed"
