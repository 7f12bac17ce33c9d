# A call's own process: _d_enter, the saved state, _d_begin, the script, _d_save.
# After the state is loaded, any name may be one of the user's functions.

# This is a single line so that a script's errors count its lines from 1, outside
# any function so that its variables are global, and in no argument so that ps
# does not show it.
_d_run='_d_enter; command . "$_d_vars" 2>/dev/null; _d_begin; set --; eval "$_d_script"; { _d_save; } 2>/dev/null; exit'

# _d_connect, which gives the call its input and output, is keeper.sh's or direct.sh's.
_d_enter() {
	_d_connect
	if [ "$_d_kind" = helper ]; then
		_d_vars=/dev/null
		return
	fi
	exec 2>&1
	_d_vars=$_d_files.$_d_slot
	unset HOME
	# A saved function may use extended patterns.
	[ -z "${BASH_VERSION-}" ] || shopt -s extglob
}

_d_begin() {
	[ "$_d_kind" = command ] || return 0
	# This marks the call's processes, even those that leave its group.
	export DRV_CALL="$_d_call"
	# Even a plain script changes the state if one of its names is a function.
	[ "$_d_plain" = false ] || [ -z "${BASH_VERSION-}" ] || ! command compgen -A function -X '_d_*' >/dev/null || _d_plain=false
	[ "$_d_plain" = true ] || trap '{ _d_save; } 2>/dev/null' EXIT
	_d_path=$_d_dir _d_previous=${OLDPWD-}
	[ -z "$_d_once" ] || _d_resolve "$_d_once"
	if command cd "$_d_path" 2>/dev/null; then
		OLDPWD=$_d_previous
	elif [ -n "$_d_once" ]; then
		_d_refuse "cannot enter the directory $_d_once"
	else
		# The command was meant for another place, so it does not run in this one.
		command cd "$_d_work" 2>/dev/null || command cd /
		_d_refuse "cannot enter $_d_dir any more, so the shell is now in $PWD"
	fi
}

_d_refuse() {
	command printf 'The command was not run: %s.\n' "$1"
	_d_plain=false
	{ _d_save; } 2>/dev/null
	exit 1
}
