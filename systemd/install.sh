#!/bin/sh
# Install or upgrade sensord as a systemd service. Files in /etc/sensord are never replaced.
set -eu

usage() {
    cat <<END
usage: sudo systemd/install.sh [--extras LIST] [--no-package] [--root DIR] [CONFIG.toml...]

Puts sensord in /opt/sensord, and adds its user, unit and udev rules. Each CONFIG is
checked, copied to /etc/sensord and started as sensord@NAME, where NAME is the file's name.
Sensors that are running go on until their new kernels are compiled, and then restart.

  --extras LIST  libraries to install, with commas: pluto, rtlsdr, mqtt
                 (the soapy driver needs none, only the radio's SoapySDR module)
  --no-package   use the sensord command that is already installed
  --root DIR     install under DIR, and start nothing
END
}

fail() {
    echo "install.sh: $1" >&2
    exit 2
}

here=$(cd "$(dirname "$0")" && pwd)
root= extras= package=yes
while [ $# -gt 0 ]; do
    case $1 in
        --extras) [ $# -ge 2 ] || fail "--extras needs a list"; extras="[$2]"; shift ;;
        --root) [ -n "${2-}" ] || fail "--root needs a folder"; root=$(realpath -m "$2"); shift ;;
        --no-package) package=no ;;
        -h | --help) usage; exit ;;
        -*) usage >&2; exit 2 ;;
        *) break ;;
    esac
    shift
done
[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "run it with sudo"
# Not uname: a Raspberry Pi may run a 32-bit system on a 64-bit kernel.
bits=$(getconf LONG_BIT)
[ "$bits" = 64 ] || fail "this system is $bits-bit, and Numba needs 64: install a 64-bit one"

for config in "$@"; do
    [ -f "$config" ] || fail "$config is not a file; options go before the files"
    name=$(basename "$config" .toml)
    case $name in
        *[!A-Za-z0-9_-]*) fail "name $config like roof.toml: letters, digits, - and _" ;;
    esac
    target=$root/etc/sensord/$name.toml
    [ ! -e "$target" ] || cmp -s "$config" "$target" ||
        fail "$target exists and differs: edit that file, or delete it first"
done

umask 022
if [ $package = yes ]; then
    python3 -m venv "$root/opt/sensord"
    # pip builds in place, and would leave root's files in the user's checkout.
    copy=$(mktemp -d)
    trap 'rm -rf "$copy"' EXIT
    (cd "$here/.." && cp -R pyproject.toml README.md sensord drivers models "$copy")
    "$root/opt/sensord/bin/pip" install --quiet "$copy$extras"
    mkdir -p "$root/usr/local/bin"
    [ -e "$root/usr/local/bin/sensord" ] ||
        ln -sf /opt/sensord/bin/sensord "$root/usr/local/bin/sensord"
    PATH=$root/opt/sensord/bin:$PATH
fi

install -Dm644 "$here/sensord@.service" "$root/etc/systemd/system/sensord@.service"
install -Dm644 "$here/sensord.sysusers" "$root/etc/sysusers.d/sensord.conf"
install -Dm644 "$here/60-sensord.rules" "$root/etc/udev/rules.d/60-sensord.rules"
case $extras in
    *rtlsdr*) install -Dm644 "$here/sensord-modprobe.conf" "$root/etc/modprobe.d/sensord.conf" ;;
esac
mkdir -p "$root/etc/sensord"
systemd-sysusers ${root:+"--root=$root"} sensord.conf

for config in "$@"; do
    target=$root/etc/sensord/$(basename "$config" .toml).toml
    if [ -e "$target" ]; then
        sensord check "$target"
    else
        # Checked in its final place, because its relative paths start from there.
        install -m644 "$config" "$target"
        sensord check "$target" || { rm "$target"; exit 2; }
    fi
done

# With the unit's user, command and cache. The sensors that are running need the CPU first.
compile() (
    name=$(basename "$1" .toml)
    cache=/var/cache/sensord/$name
    echo "Preparing the kernels of sensord@$name"
    cd /
    install -d -o sensord -g sensord "$cache" &&
        nice -n 19 runuser -u sensord -- env NUMBA_CACHE_DIR="$cache" \
            PATH=/opt/sensord/bin:/usr/local/bin:/usr/bin:/bin sensord compile "$1" </dev/null
)

if [ -z "$root" ]; then
    find /etc/sensord -maxdepth 1 -name '*.toml' | while read -r config; do
        compile "$config" || echo "install.sh: $config will be compiled when it starts" >&2
    done
    case $extras in
        # The blacklist only stops it from loading again. rtl2832_sdr keeps it in use.
        *rtlsdr*) modprobe --remove rtl2832_sdr dvb_usb_rtl28xxu ||
            echo "install.sh: the TV driver did not unload; reboot if the dongle is busy" >&2 ;;
    esac
    systemctl is-enabled --quiet systemd-time-wait-sync ||
        echo "install.sh: sensord will not wait for the clock to be set. On a host with no clock" \
            "of its own, such as a Raspberry Pi, run: systemctl enable systemd-time-wait-sync" >&2
    udevadm control --reload && udevadm trigger --subsystem-match=usb ||
        echo "install.sh: udev did not reload; USB radios may need a reboot" >&2
    systemctl daemon-reload
    systemctl try-restart 'sensord@*'
    for config in "$@"; do
        systemctl enable --now "sensord@$(basename "$config" .toml)"
    done
fi
echo "Installed. Each /etc/sensord/NAME.toml runs as sensord@NAME."
