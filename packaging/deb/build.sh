#!/bin/sh
# `make deb`: a package with all its libraries, for this machine's Python and architecture.
set -eu
umask 022
. packaging/releases.sh

command -v dpkg-deb >/dev/null || fail "This needs dpkg-deb, which Debian and Ubuntu have."
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
chmod 755 "$tree"
lib=$tree/usr/lib/quzenixd
release=$lib/release

# No extra can be added later, so by default it has them all.
PYTHON=/usr/bin/python3
build_venv "$release" "${EXTRAS-apprise,holidays,postgres}"
version=$("$release/bin/python" -I -c 'import quzenixd; print(quzenixd.__version__)')
minor=$("$release/bin/python" -c 'import sys; print(sys.version_info.minor)')
architecture=$(dpkg --print-architecture)
mkdir -p "$tree/usr/share/bash-completion/completions" "$tree/usr/bin" "$tree/lib/systemd/system" "$tree/DEBIAN"
"$release/bin/quzenixd" completion bash >"$tree/usr/share/bash-completion/completions/quzenixd"

# Take out the installer, and what names the folders of this build.
"$release/bin/pip" uninstall --quiet --yes pip setuptools 2>/dev/null
find "$release/bin" -mindepth 1 ! -name 'python*' ! -name quzenixd -delete
rm "$release"/lib/*/site-packages/quzenixd-*.dist-info/direct_url.json
sed -i '/^command/d' "$release/pyvenv.cfg"
sed -i '1s|.*|#!/usr/lib/quzenixd/release/bin/python|' "$release/bin/quzenixd"

install -m 644 packaging/releases.sh packaging/home.sh packaging/service.sh packaging/config.yaml systemd/root.conf "$lib"
install -D -m 644 systemd/quzenixd.sysusers "$tree/usr/lib/sysusers.d/quzenixd.conf"
install -D -m 644 CHANGELOG.md "$tree/usr/share/doc/quzenixd/CHANGELOG.md"
sed 's|/usr/local/bin/|/usr/bin/|' systemd/quzenixd.service >"$tree/lib/systemd/system/quzenixd.service"
ln -s /opt/quzenixd/current/bin/quzenixd "$tree/usr/bin/quzenixd"
install -m 755 packaging/deb/postinst packaging/deb/prerm packaging/deb/postrm "$tree/DEBIAN"
cat >"$tree/DEBIAN/control" <<END
Package: quzenixd
Version: $version
Architecture: $architecture
Maintainer: quzenixd <root@localhost>
Installed-Size: $(du -sk "$tree" | cut -f1)
Depends: python3 (>= 3.$minor), python3 (<< 3.$((minor + 1))), systemd | passwd
Recommends: ca-certificates
Section: admin
Priority: optional
Description: job scheduler that retries, locks, remembers and tells a person
 It runs commands and HTTP calls on a schedule, from a YAML file.
END

mkdir -p dist
dpkg-deb --root-owner-group -Zgzip --build "$tree" "dist/quzenixd_${version}_$architecture.deb"
