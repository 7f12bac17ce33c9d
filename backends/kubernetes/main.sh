# A pod's first process, which keeps it alive and, by waiting, reaps its orphans. No command can
# kill it. It ends at a line in the FIFO, which the pod's preStop hook writes.
trap '' HUP INT TERM
mkfifo /.drover/stop && exec 3<>/.drover/stop || exit
while :; do
	read -r _ <&3 &
	wait $! && exit
done
