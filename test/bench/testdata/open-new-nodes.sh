# Prints the kernel's uptime whenever it has opened another USB node. Its loop starts no process, which would slow the emulator.
mkfifo /dev/shm/never
exec 3<>/dev/shm/never
while :; do
	for node in /dev/bus/usb/*/*; do
		if [ "$node" != "$last" ] && [ -c "$node" ] && true <"$node"; then
			read -r uptime _ </proc/uptime
			echo "opened $node at $uptime"
			last=$node
		fi
	done
	read -r -t 0.02 _ <&3
done
