# For the scripts that install things. Downloads live in a cache outside the checkout, in folders
# whose names are hashes of what they depend on, and the checkout only points to them.

cache=${PEAKLINE_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/peakline-dev}
mkdir -p "$cache"

# Two checkouts may be set up at once. The lock lasts until the script ends.
exec 9>"$cache/lock"
flock 9

# Takes a Python and requirements, and prints the folder of the cache for that combination.
store_for() {
    key=$({
        "$1" -c 'import os, sys; print(os.path.realpath(sys.executable), sys.version)'
        shift
        echo "$@"
    } | sha256sum | cut -c 1-16)
    echo "$cache/packages/$key"
}

# Takes a place in the checkout and the folder of the cache that it is to stand for.
link_folder() {
    [ "$(readlink "$1")" != "$2" ] || return 0
    mkdir -p "$(dirname "$1")"
    rm -rf "$1"
    ln -s "$2" "$1"
}

# Takes an environment to make in the checkout, and one in the cache whose packages it is to see.
# What is installed into it later, such as this checkout's peakline, is its own.
thin_environment() {
    thin=$1
    shared=$2
    if [ "$(readlink "$thin/shared")" != "$shared" ]; then
        rm -rf "$thin"
        "$shared/bin/python" -m venv --without-pip "$thin"
    fi
    own_packages=$(echo "$thin"/lib/python3*/site-packages)
    shared_packages=$(echo "$shared"/lib/python3*/site-packages)
    echo "import site; site.addsitedir('$shared_packages')" >"$own_packages/shared.pth"
    # These are found by their place under the prefix, and not by an import.
    [ ! -e "$shared_packages/nvidia" ] || link_folder "$own_packages/nvidia" "$shared_packages/nvidia"
    [ ! -e "$shared/share/jupyter" ] || link_folder "$thin/share/jupyter" "$shared/share/jupyter"
    for command in "$shared"/bin/*; do
        copy=$thin/bin/${command##*/}
        [ -f "$command" ] && [ ! -e "$copy" ] || continue
        if head -c 512 "$command" | grep -qaF "$shared/bin/python"; then
            sed "s|$shared/bin/python|$PWD/$thin/bin/python|" "$command" >"$copy"
            chmod +x "$copy"
        else
            ln -s "$command" "$copy"
        fi
    done
    link_folder "$thin/shared" "$shared"
}
