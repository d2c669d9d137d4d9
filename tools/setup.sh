# What tools/demo and tools/test share: installing packages and building. Source it from the root.

# Without dpkg-dev, meson installs to lib64, where Debian looks for nothing.
build_packages=(
    gcc libc6-dev dpkg-dev meson ninja-build pkg-config libglib2.0-dev
    libprotobuf-c-dev protobuf-c-compiler libjansson-dev libexif-dev libpcre2-dev libxxhash-dev libzip-dev
    libpng-dev libstb-dev libturbojpeg0-dev libwebp-dev libtiff-dev libopenjp2-7-dev libxml2-dev
)

# Installs those of the named Debian packages that are missing.
install_packages() {
    local package missing=() as_root=()

    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here. If a step fails, install your system's equivalents of: $*" >&2
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# build FOLDER [MESON_OPTION]...
build() {
    [[ -f $1/build.ninja ]] || meson setup "$@"
    ninja -C "$1"
}

# Puts first on the PATH a private Python that has the packages of a requirements file.
use_python() {
    local venv=${XDG_CACHE_HOME:-$HOME/.cache}/tenon/venv

    install_packages python3-venv
    [[ -x $venv/bin/pip ]] || PATH=/usr/bin:$PATH python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$1"
    export PATH=$venv/bin:$PATH
}
