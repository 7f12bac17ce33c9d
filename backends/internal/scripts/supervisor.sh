# Starts the keeper of the shell _d_name, and cleans up after it.
#
# A shell's state outlives its processes, in these files:
#   NAME.a, NAME.b  its variables and functions, written in turn
#   NAME.first      the variables that it started with
#   NAME.current    which of the two is complete, and its directory
#   NAME.call       its latest call, and that call's process group, or 0
# The folder sh_NONCE belongs to this one process.

exec 2>/dev/null
_d_fail() {
	_d_record failed "$1"
	exit
}

_d_signal 0 "-$$" || _d_fail "to find a process group of the shell's own"
# A substitution would fork.
_d_sh= _d_rest=$PATH:
while [ -z "$_d_sh" ] && [ -n "$_d_rest" ]; do
	_d_each=${_d_rest%%:*}/bash _d_rest=${_d_rest#*:}
	case $_d_each in /*) [ -x "$_d_each" ] && [ -f "$_d_each" ] && _d_sh=$_d_each ;; esac
done
if [ -n "$_d_sh" ]; then
	set -- --norc --noprofile
elif command -v setsid >/dev/null; then
	_d_sh=$(command -v sh)
else
	_d_fail "to find bash or setsid: install one of them"
fi

_d_home=$_d_state/sh_$_d_nonce
_d_files=$_d_state/$_d_name
[ -d "$_d_home" ] || mkdir "$_d_home" || { _d_check_owner; _d_fail "to write in $_d_state"; }
# In this order, a worker that attaches either finds this shell or stops it.
_d_identify $$ && echo "$_d_identity $_d_name" >"$_d_home/pid"
_d_check_owner

if [ ! -s "$_d_files.current" ]; then
	cd "$_d_work"
	unset OLDPWD
	# The run's own variables reach commands through the state alone, so they cannot disturb this script.
	{ export -p; printf %s "$_d_exports"; } >"$_d_files.a"
	{ export -p; printf %s "$_d_exports"; } >"$_d_files.first"
	printf 'a%s//\n' "$_d_work" >"$_d_files.current"
fi
cd "$_d_home" && { [ -p i ] || mkfifo o i; } && _d_record clear >e && printf %s "$_d_library" >library ||
	_d_fail "to write in $_d_state"

# The keeper starts without the environment, so that a variable that a command
# unsets stays unset.
trap : TERM
env -i PATH="$PATH" ${HOME:+"HOME=$HOME"} ${DRV_SANDBOX:+"DRV_SANDBOX=$DRV_SANDBOX"} "$_d_sh" "$@" \
	-c '. ./library; eval "$_d_serve"' "${_d_sh##*/}" "$_d_nonce" "$_d_name" "$_d_work" "$_d_sh"
_d_code=$?
# Whoever is ending this shell also cleans up.
[ ! -e ended ] || exit

trap '' TERM PIPE
if [ $_d_code != 0 ]; then
	# The keeper clears the group's id as soon as the call ends, so it is current.
	read -r _d_call _d_group <"$_d_files.call"
	case $_d_call in "$_d_nonce"-*) _d_signal KILL "-$_d_group" ;; esac
	sleep 0.05 # for the relay to pass on the last output
fi
# Drain the output of whatever is left running, then end the relay.
{ cat <&6 >/dev/null 5>&- & } 5<>o 6<o
_d_signal TERM "-$$"
_d_record died "$_d_code $((_d_code > 128 ? _d_code - 128 : 0))"
exec >/dev/null
rm -rf "$_d_home"
