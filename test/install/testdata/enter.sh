#!/bin/sh
# Usage: enter.sh ROOT DIST FLUENT_BIT COMMAND...
#
# Runs a command in the scratch folder ROOT, with the machine's programs and a clean environment.
# It must be started in a mount namespace of its own. FLUENT_BIT may be empty.
set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin
root=$1 dist=$2 fluent_bit=$3
shift 3

share() {
  mount --rbind "$1" "$root$2"
  mount -o remount,bind,ro "$root$2"
}

share /usr /usr
share "$dist" /dist
mount --bind "$root/doc" "$root/usr/share/doc"
mount --rbind /dev "$root/dev"
mount --rbind /proc "$root/proc"
if [ -n "$fluent_bit" ]; then
  share "$fluent_bit" /opt/fluent-bit/bin/fluent-bit
fi

# The proxy is a closed port, so that no mistake in an address sends a request off this machine.
exec chroot "$root" env -i PATH="$PATH" HTTPS_PROXY=http://127.0.0.1:9 "$@"
