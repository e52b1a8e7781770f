# Prints "ID PARENT PSS:PROGRAM ARGUMENT" for each process but the kernel's threads, with PSS in KiB.
for dir in /proc/[0-9]*; do
	read -r id _ _ parent _ <"$dir/stat" && [ "$id" != 2 ] && [ "$parent" != 2 ] || continue
	pss=$(awk '$1 == "Pss:" {print $2}' "$dir/smaps_rollup")
	set -- $(tr '\0' ' ' <"$dir/cmdline")
	[ -z "$pss" ] || echo "$id $parent $pss:${1##*/} $2"
done 2>/dev/null
exit 0
