# Runs the cluster in the folder $1 until its input ends, and then removes all that is left of it.
# The input ends however the test binary does, so a killed one leaves nothing behind either.
trap '' INT HUP TERM PIPE
dir=$1 name=${1##*/}
hierarchies=$(findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET)
for hierarchy in $hierarchies; do
	mkdir "$hierarchy/$name"
	# No process can join a cpuset of cgroup v1 before it has been given cores and memory.
	for file in cpuset.cpus cpuset.mems; do
		[ ! -e "$hierarchy/$file" ] || cat "$hierarchy/$file" >"$hierarchy/$name/$file"
	done
done

# When the first process of a PID namespace exits, the kernel ends all the others.
unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc \
	env --default-signal bash -c '(bash "$0/node.sh" "$@" </dev/null || touch "$0/failed") & read -r _' "$dir" "$@" <&0 &
echo $! >"$dir/pid"
wait

for hierarchy in $hierarchies; do
	for _ in $(seq 100); do
		find "$hierarchy/$name" -depth -type d -delete && break
		sleep 0.1
	done
done
rm -rf --one-file-system "$dir"
