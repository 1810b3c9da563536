# The first process in a node's namespaces. Its arguments are a scratch folder and a command.
set -eu
[ $$ = 1 ] || { echo 'this script only runs in namespaces of its own' >&2; exit 1; }
dir=$1
shift

mount -t proc proc /proc
mkdir "$dir/log" "$dir/lib" "$dir/run" "$dir/settings"
mount --bind "$dir/log" /var/log
mount --bind "$dir/lib" /var/lib
mount --no-mtab --bind "$dir/run" /run

# The kubelet would write these settings of the whole machine, so it gets copies.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	copy=$dir/settings/$(basename "${setting%=*}")
	echo "${setting#*=}" >"$copy"
	mount --bind "$copy" "/proc/sys/${setting%=*}"
done

# The program fills this in.
touch "$dir/settings/hosts"
mount --bind "$dir/settings/hosts" /etc/hosts
mount --make-rshared /

# No exec: the shell stays, to reap the processes that containerd leaves to it.
"$@"
exit
