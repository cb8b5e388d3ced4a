# shellcheck shell=bash disable=SC2154
# The makers' own releases, checked against the SHA-256 sums published beside them.

case $OSTYPE in darwin*) os=darwin ;; *) os=linux ;; esac
case $HOSTTYPE in aarch64 | arm64) arch=arm64 ;; *) arch=amd64 ;; esac

download() { curl --fail --silent --show-error --location --proto '=https' --retry 2 --connect-timeout 20 "$@"; }

from_release() { # URL SUMS_URL PATH_IN_ARCHIVE
  local name=${1##*/} home=$cache/releases/$tool expected actual
  echo "tools: downloading $1"
  rm -rf "$home" && mkdir -p "$home" && download --output "$home/$name" "$1" || return
  # Either a bare sum, or a list of sums and names.
  expected=$(download "$2" | awk -v name="$name" 'NF == 1 || $2 == name || $2 == "*" name { print $1 }') || return
  actual=$(openssl dgst -sha256 <"$home/$name") || return
  [[ ${actual##* } == "$expected" ]] || die "$1 does not match its published checksum"
  case $name in
    *.tar.gz | *.zip) tar -xf "$home/$name" -C "$home" && rm "$home/$name" ;;
    *) chmod +x "$home/$name" ;;
  esac && from_file "$home/$3"
}

kubernetes_release() {
  local url=https://dl.k8s.io/release/v$kubernetes_version/bin/$os/$arch/$tool
  from_release "$url" "$url.sha256" "$tool"
}

etcd_release() {
  local base=https://github.com/etcd-io/etcd/releases/download/v$etcd_version
  local name=etcd-v$etcd_version-$os-$arch format=tar.gz
  [[ $os == linux ]] || format=zip
  from_release "$base/$name.$format" "$base/SHA256SUMS" "$name/etcd"
}

helm_release() { # VERSION
  local url=https://get.helm.sh/helm-v$1-$os-$arch.tar.gz
  from_release "$url" "$url.sha256sum" "$os-$arch/helm"
}

k9s_release() {
  local base=https://github.com/derailed/k9s/releases/download/v$k9s_version system=Linux
  [[ $os == linux ]] || system=Darwin
  from_release "$base/k9s_${system}_$arch.tar.gz" "$base/checksums.sha256" k9s
}

node_release() {
  local base=https://nodejs.org/dist/v$node_version name=node-v$node_version-$os-${arch/amd64/x64}
  from_release "$base/$name.tar.gz" "$base/SHASUMS256.txt" "$name/bin/$tool"
}
