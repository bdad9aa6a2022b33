#!/usr/bin/env bash
# Builds static archives, a .deb for each Linux target, and their checksums.
#
#   VERSION   default: the git tag, or 0.0.0-COMMIT
#   TARGETS   default: "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64"
#   DIST      where they go; default: dist
#
# It needs Go, dpkg-deb, and GNU tar, sed and coreutils. One commit and one toolchain give the same bytes each time.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=${VERSION:-$(git describe --tags --dirty --match 'v[0-9]*' 2>/dev/null ||
  echo "0.0.0-$(git describe --always --dirty --exclude '*' 2>/dev/null || echo unknown)")}
version=${version#v}
if [[ ! $version =~ ^[0-9][0-9A-Za-z.+-]*$ ]]; then
  echo "VERSION must look like 1.2.3 or v1.2.3-rc.1, not '$version'" >&2
  exit 2
fi
targets=${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}
if [[ $targets == *linux/* ]] && ! command -v dpkg-deb >/dev/null; then
  echo "dpkg-deb is needed for the Linux targets: install dpkg" >&2
  exit 1
fi
dist=${DIST:-dist}
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$dist"
made=()

build() { # OS ARCH FILE
  CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build -trimpath -ldflags "-s -w -X github.com/pipeline/pipeline/internal/service.version=v$version" -o "$3" ./cmd/pipeline
}

# Gathers the pages. A link to a file that is not shipped with them leads to the repository instead.
manual() { # FOLDER
  local source page link path
  source=https://$(go list -m)/tree/$(git rev-parse HEAD 2>/dev/null || echo main)
  mkdir -p "$1/plugins/proto"
  cp -R LICENSE README.md docs examples "$1"
  cp plugins/proto/plugin.proto "$1/plugins/proto"
  (cd "$1" && find . -name '*.md') | while read -r page; do
    { grep -oE '\]\([^)#:]+[)#]' "$page" || true; } | sed -E 's/^..(.*).$/\1/' | sort -u | while read -r link; do
      path=$(realpath -ms --relative-to=. "$(dirname "$page")/$link")
      [ -e "$1/$path" ] || sed -i "s|](${link//./\\.}\([)#]\)|]($source/$path\1|g" "$1/$page"
    done
  done
}

archive() { # OS ARCH BINARY
  local name=pipeline_${version}_$1_$2
  mkdir "$work/$name"
  cp -R "$3" pipelines.toml "$work/manual/." "$work/$name"
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX --mtime="@$SOURCE_DATE_EPOCH" -c "$name" |
    gzip -n >"$dist/$name.tar.gz"
  made+=("$name.tar.gz")
}

deb() { # ARCH BINARY
  local root=$work/deb-$1 name=pipeline_${version}_$1.deb
  put() { mkdir -p "$root/$(dirname "$3")" && install -m "$1" "$2" "$root/$3"; }
  put 755 "$2" usr/bin/pipeline
  put 644 packaging/debian/pipeline.service lib/systemd/system/pipeline.service
  put 644 packaging/debian/pipelines.toml etc/pipeline/pipelines.toml
  put 644 "$work/completion.bash" usr/share/bash-completion/completions/pipeline
  put 644 "$work/completion.zsh" usr/share/zsh/vendor-completions/_pipeline
  put 644 "$work/completion.fish" usr/share/fish/vendor_completions.d/pipeline.fish
  put 644 LICENSE usr/share/doc/pipeline/copyright
  cp -R "$work/manual/." "$root/usr/share/doc/pipeline"
  for script in postinst prerm postrm; do
    put 755 "packaging/debian/$script" "DEBIAN/$script"
  done
  echo /etc/pipeline/pipelines.toml >"$root/DEBIAN/conffiles"
  sed -e "s/@VERSION@/$(packaging/debian/version.sh "$version")/" -e "s/@ARCH@/$1/" -e "s/@SIZE@/$(du -sk --apparent-size "$root" | cut -f1)/" \
    packaging/debian/control >"$root/DEBIAN/control"
  dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$dist/$name" >/dev/null
  made+=("$name")
}

# Completions are printed by the binary, so one is built for this machine whatever the targets.
host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
build "${host%/*}" "${host#*/}" "$work/$host/pipeline"
for shell in bash zsh fish; do
  "$work/$host/pipeline" completion "$shell" >"$work/completion.$shell"
done

manual "$work/manual"
for target in $targets; do
  os=${target%/*} arch=${target#*/} binary=$work/$target/pipeline
  [ -e "$binary" ] || build "$os" "$arch" "$binary"
  archive "$os" "$arch" "$binary"
  if [ "$os" = linux ]; then
    deb "$arch" "$binary"
  fi
done

cd "$dist"
sha256sum "${made[@]}" | tee SHA256SUMS
