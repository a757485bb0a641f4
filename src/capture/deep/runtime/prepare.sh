#!/bin/sh
# Finds what deep mode needs for one back end, builds its part once, and prints the variables to set.
# Usage: prepare.sh opencl|cuda CACHE
# On failure it prints instead what is missing, and exits with 1.
here=$(dirname "$0")
cache=$2

fail() {
    echo "$1"
    exit 1
}

first_file() {
    for path in "$@"; do
        [ -f "$path" ] && echo "$path" && return
    done
    return 1
}

# Takes a file, then the places within each prefix where it may lie, as patterns.
search() {
    name=$1
    shift
    for prefix in "$VIRTUAL_ENV" "$CONDA_PREFIX" "$here/../../.." "$CUDA_HOME" "$CUDA_PATH" \
        /usr/local/cuda /usr/local /usr; do
        for place in "$@"; do
            # shellcheck disable=SC2086
            [ -n "$prefix" ] && first_file "$prefix"/$place/"$name" && return
        done
    done
    return 1
}

# Takes the tool that the result depends on and a suffix, then the command that builds it.
build() {
    output=$cache/libpeakline-deep-$({ cat "$here"/*.* "$here"/trace/*; ls -lL "$1"; } | cksum | tr ' ' -).$2
    shift 2
    [ -e "$output" ] && return
    "$@" -I"$here" -o "$output.$$" >"$output.log" 2>&1 && mv "$output.$$" "$output"
}

prepare_opencl() {
    packages='install oclgrind and liboclgrind-dev (oclgrind-devel on Fedora)'
    driver=${PEAKLINE_OCLGRIND:-$(search liboclgrind-rt-icd.so lib/oclgrind 'lib*' 'lib/*-gnu')}
    [ -f "$driver" ] || fail "Oclgrind is missing: $packages"
    compiler=${CXX:-c++}
    command -v "${compiler%% *}" >/dev/null || fail 'a C++ compiler is missing: install g++'
    libraries=$(dirname "$driver")
    # shellcheck disable=SC2086
    build "$driver" so $compiler -std=c++17 -O2 -fPIC -shared -fno-rtti -w \
        -DCL_TARGET_OPENCL_VERSION=300 -DDRIVER="\"$driver\"" "$here/plugin.cpp" -I"$libraries/../include" \
        -L"$libraries" -loclgrind -ldl -Wl,-z,nodelete ||
        fail "the plugin for Oclgrind cannot be built ($output.log): $packages"
    vendors=${output%.so}.vendors
    mkdir -p "$vendors" && echo "$driver" >"$vendors/$$" && mv "$vendors/$$" "$vendors/oclgrind.icd" ||
        fail "$vendors cannot be written: set PEAKLINE_CACHE to another folder"
    echo "OCL_ICD_VENDORS=$vendors/"
    echo "OCLGRIND_PLUGINS=$output${OCLGRIND_PLUGINS:+:$OCLGRIND_PLUGINS}"
    # It would otherwise say that it has 128 MiB, and cannot say more than 4 GiB.
    echo "OCLGRIND_GLOBAL_MEM_SIZE=${OCLGRIND_GLOBAL_MEM_SIZE:-4227858432}"
}

prepare_cuda() {
    wheels='lib/python3*/site-packages/nvidia/cu13'
    library=${PEAKLINE_SANITIZER:-$(search libsanitizer-public.so "$wheels/compute-sanitizer" \
        compute-sanitizer)}
    [ -f "$library" ] || fail "NVIDIA's libsanitizer-public is missing: pip install 'peakline[deep]'"
    nvcc=$(command -v "${NVCC:-$(search nvcc "$wheels/bin" bin || echo nvcc)}") ||
        fail "nvcc is missing: pip install 'peakline[deep]'"
    build "$nvcc" fatbin "$nvcc" -arch=all -t 0 -w --fatbin --compile-as-tools-patch "$here/patch.cu" ||
        fail "the code for the GPU cannot be built ($output.log): name another nvcc in NVCC"
    echo "PEAKLINE_SANITIZER=$library"
    echo "PEAKLINE_PATCH=$output"
}

"prepare_$1"
