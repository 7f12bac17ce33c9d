# What takes the keeper's place in a bash that the worker has started for one call.
# The worker sets the variables that _d_init and _d_next would.

_d_connect() {
	echo "$_d_call $_d_group" 1<>"$_d_files.call" || exit
	[ "$_d_size" != 0 ] || exec </dev/null
	# What a helper leaves running, such as a background process, is no part of its call.
	unset DRV_CALL
	# SHELL was given only to save bash from looking the user up.
	export -n SHELL
}

# A call that can change the state gets save.sh after this.
_d_save() { return; }
