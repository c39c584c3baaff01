# shellcheck shell=bash
# What the scripts here share: installing what is missing, and building.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/reapd
cores=$(nproc)

# Each entry is DEBIAN_NAME:FEDORA_NAME, or the one name that both use. An empty name is no package.
build_packages=(
    gcc make autoconf automake libc6-dev:glibc-devel pkg-config:pkgconf-pkg-config protobuf-c-compiler
    libcmocka-dev:libcmocka-devel
    libcurl4-openssl-dev:libcurl-devel
    libinih-dev:inih-devel
    libjson-c-dev:json-c-devel
    libmicrohttpd-dev:libmicrohttpd-devel
    libnghttp2-dev:libnghttp2-devel
    libpcre2-dev:pcre2-devel
    libprotobuf-c-dev:protobuf-c-devel
    libsqlite3-dev:sqlite-devel
    libssl-dev:openssl-devel
    libsystemd-dev:systemd-devel
    libxxhash-dev:xxhash-devel
    libyaml-dev:libyaml-devel
    zlib1g-dev:zlib-devel
)
lab_packages=(ca-certificates curl: openssl tar gzip util-linux)
# shellcheck disable=SC2034 # for tools/test and tools/coverage
test_packages=(
    python3-pytest python3-pytest-xdist python3-yaml:python3-pyyaml python3-cryptography :libasan :libubsan
    fence-agents:fence-agents-ipmilan ipmitool python3-pyghmi :fence-agents-ifmib snmp:net-snmp-utils snmpd:net-snmp
)
# shellcheck disable=SC2034
python=/usr/bin/python3 # the one for which those packages are installed

say() { printf '\n== %s\n' "$*" >&2; }

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "run this as root, then try again: $*"
    fi
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\n' "$output" >&2
        return 1
    }
}

install_packages() { # ENTRY...
    local entry name missing=()
    if have apt-get; then
        for entry; do
            name=${entry%:*}
            [[ -z $name || $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] ||
                missing+=("$name")
        done
        ((${#missing[@]})) || return 0
        say "Installing ${missing[*]}"
        quietly as_root apt-get update || echo "Going on with the package lists that are here." >&2
        quietly as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${missing[@]}"
    elif have dnf; then
        for entry; do
            name=${entry#*:}
            [[ -z $name ]] || rpm -q --whatprovides "$name" >/dev/null || missing+=("$name")
        done
        ((${#missing[@]})) || return 0
        say "Installing ${missing[*]}"
        quietly as_root dnf install -y "${missing[@]}" ||
            die "on RHEL and its rebuilds, some of these are in the CRB and EPEL repositories: enable those first"
    else
        echo "There is no apt or dnf here, so these are taken to be installed: ${*%:*}" >&2
    fi
}

conda_client() { command -v micromamba || command -v conda; }

from_conda_forge() { # DIRECTORY PACKAGE...
    local directory=$1
    shift
    say "Installing $* from conda-forge into $directory"
    rm -rf "$directory"
    quietly "$(conda_client)" create -y -p "$directory" --override-channels -c conda-forge "$@"
}

download_programs() { # URL SUM_PROGRAM CHECKSUM DIRECTORY MEMBER...
    local url=$1 sum_program=$2 checksum=$3 directory=$4 archive=$4/download.tar.gz
    shift 4
    say "Downloading $url into $directory"
    mkdir -p "$directory"
    curl -fL --retry 3 --progress-bar -o "$archive" "$url" || die "cannot download $url"
    if ! "$sum_program" --check --status <<<"$checksum  $archive"; then
        rm "$archive"
        die "$url does not have the expected checksum"
    fi
    tar -xzf "$archive" -C "$directory" --no-same-owner --transform 's|.*/||' "$@"
    rm "$archive"
}

release_architecture() {
    case $(uname -m) in
    x86_64) echo amd64 ;;
    aarch64) echo arm64 ;;
    *) die "no download is pinned for $(uname -m): put etcd and the Kubernetes server programs on PATH" ;;
    esac
}

# The checksums are those in Kubernetes' CHANGELOG-1.33.md.
download_kubernetes() { # DIRECTORY
    local architecture
    local -A sha512=(
        [amd64]=99f31e950cbff1ff30c3802983b6bc974048a4927695599ff33e1532d88c0761ea05530ef09ad974d8d165156577e0d1c414c6322ef8f5772a47e65c5270bb49
        [arm64]=c04f59b948cd72922f69d4093642c149e8c061fc8793120683aca292cc95bf15486a62e8d7162fe62980de03c39bc956c1b92236f94380411d33c5e65d4d8191
    )
    architecture=$(release_architecture)
    download_programs "https://dl.k8s.io/v1.33.6/kubernetes-server-linux-$architecture.tar.gz" \
        sha512sum "${sha512[$architecture]}" "$1" kubernetes/server/bin/kube{-apiserver,-controller-manager,-scheduler,ctl}
}

download_etcd() { # DIRECTORY
    local architecture
    local -A sha256=(
        [amd64]=adddda4b06718e68671ffabff2f8cee48488ba61ad82900e639d108f2148501c
        [arm64]=95bf6918623a097c0385b96f139d90248614485e781ec9bee4768dbb6c79c53f
    )
    architecture=$(release_architecture)
    download_programs "https://github.com/etcd-io/etcd/releases/download/v3.5.21/etcd-v3.5.21-linux-$architecture.tar.gz" \
        sha256sum "${sha256[$architecture]}" "$1" "etcd-v3.5.21-linux-$architecture/etcd"
}

# Installing a server's package would also start its service, so only its programs are taken.
unpack_from_debian() ( # PACKAGE DIRECTORY PROGRAM...
    local package=$1 directory=$2
    shift 2
    mkdir -p "$directory" && cd "$directory" || exit
    say "Unpacking $* into $directory"
    apt-get download "$package" &>/dev/null || { quietly as_root apt-get update && quietly apt-get download "$package"; } || exit
    dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x --no-same-owner --transform 's|.*/||' "${@/#/./usr/bin/}" || exit
    rm "$package"_*.deb
)

have_prometheus() { have prometheus && have promtool; }

# Puts prometheus and promtool on PATH.
find_prometheus() {
    have_prometheus || PATH=$cache/prometheus/bin:$PATH
    have_prometheus || { have apt-get && unpack_from_debian prometheus "$cache/prometheus/bin" prometheus promtool; } ||
        { conda_client >/dev/null && from_conda_forge "$cache/prometheus" prometheus; } || true
    have_prometheus || die "put prometheus and promtool on PATH: see https://prometheus.io/download/"
}

have_kubernetes() { have kube-apiserver && have kube-controller-manager && have kube-scheduler && have kubectl; }

choose_kubernetes() { # VERSION
    local directory=$cache/kubernetes-$1
    if [[ ! -x $directory/bin/kube-apiserver ]]; then
        conda_client >/dev/null || die "KUBE_VERSION needs micromamba or conda; or set KUBE_BIN to that release's programs"
        from_conda_forge "$directory" kubernetes-{server,client}="$1" || die "cannot install Kubernetes $1"
    fi
    KUBE_BIN=$directory/bin
}

# Puts etcd and the Kubernetes programs on PATH, for tools/lab/control-plane.
find_control_plane() {
    install_packages "${lab_packages[@]}"
    [[ -z ${KUBE_VERSION:-} ]] || choose_kubernetes "$KUBE_VERSION"
    PATH=${KUBE_BIN:+$KUBE_BIN:}$PATH
    have_kubernetes || PATH=$cache/kubernetes/bin:$PATH
    if ! have_kubernetes && conda_client >/dev/null; then
        from_conda_forge "$cache/kubernetes" kubernetes-{server,client}=1.34.3 || echo "Trying the official release." >&2
    fi
    have_kubernetes || download_kubernetes "$cache/kubernetes/bin"
    KUBE_BIN=$(dirname "$(command -v kube-apiserver)")
    export KUBE_BIN

    have etcd || PATH=$cache/etcd:$PATH
    have etcd || { have apt-get && unpack_from_debian etcd-server "$cache/etcd" etcd; } || download_etcd "$cache/etcd"
}

# Builds in a directory of the source tree. One that is already configured keeps its options.
build() { # DIRECTORY CONFIGURE_OPTION...
    local directory=$root/$1
    shift
    install_packages "${build_packages[@]}"
    say "Building in $directory"
    [[ -x $root/configure ]] || quietly autoreconf -i "$root"
    mkdir -p "$directory"
    [[ -f $directory/Makefile ]] || (cd "$directory" && quietly ../configure "$@")
    quietly make -C "$directory" -j"$cores"
}
