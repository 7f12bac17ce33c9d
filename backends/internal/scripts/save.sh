# Saves the state at the end of a call. Any name may be one of the user's functions by then.

# _d_declare prints the variables that are neither bash's nor ours, but for very
# long ones, which would slow every later call. Their names pass through a file,
# as a substitution would fork.
_d_declare() {
	command shopt -s extglob
	command shopt -u nocasematch
	{ command compgen -v -X "@($_d_bash_names)"; command printf '\0'; } 1<>"$_d_home/names" || _d_whole=false
	IFS=$_d_nl command read -r -d '' -a _d_names <"$_d_home/names"
	[[ ${_d_names-} ]] || return 0
	# One look at all the lengths saves a loop, which is slow in bash.
	command printf -v _d_each '${#%s}:' "${_d_names[@]}"
	command eval "_d_each=$_d_each"
	[[ $_d_each == *[0-9][0-9][0-9][0-9][0-9][0-9]* ]] || { command declare -p "${_d_names[@]}"; return; }
	for _d_each in "${_d_names[@]}"; do
		[[ ${!_d_each:131072:1} ]] || command declare -p "$_d_each"
	done
}
_d_bash_names='_|_d_*|BASH|BASH_*|BASHOPTS|BASHPID|COMP_*|COPROC|COPROC_PID|DIRSTACK|EPOCHREALTIME|EPOCHSECONDS|EUID|FUNCNAME|FUNCNEST'
_d_bash_names="$_d_bash_names|GLOBIGNORE|GROUPS|HISTCMD|HOSTNAME|HOSTTYPE|IFS|LINENO|MACHTYPE|OLDPWD|OPTARG|OPTERR|OPTIND|OSTYPE|PATH"
_d_bash_names="$_d_bash_names|PIPESTATUS|POSIXLY_CORRECT|PPID|PS4|PWD|RANDOM|SECONDS|SHELL|SHELLOPTS|SHLVL|SRANDOM|TERM|TMOUT|UID"

# _d_drop_editors NAME VALUE... resets each variable that names an editor for
# people, as it may after a command has read ~/.bashrc. A script such as sed stays.
_d_drop_editors() {
	while [ $# -gt 0 ]; do
		_d_each=${2%% *}
		case ${_d_each##*/} in
		vi | vim | nvim | gvim | nano | pico | emacs | emacsclient | code | subl | hx | micro | editor) command export "$1=true" ;;
		esac
		shift 2
	done
}

# _d_save writes the state once, and keeps the exit status. On a full disk it
# can still replace the directory, which takes no new block, and it tells the worker.
_d_save() {
	set -- $?
	set +aeuvx
	if [ "$_d_plain" = false ] && [ "$_d_kind" = command ] && [ -e "$_d_home/pid" ] && [ ! -e "$_d_home/ended" ]; then
		[ -n "$_d_once" ] || case ${PWD-} in /*) _d_dir=$PWD ;; esac
		_d_drop_editors EDITOR "${EDITOR-}" VISUAL "${VISUAL-}" GIT_EDITOR "${GIT_EDITOR-}" GIT_SEQUENCE_EDITOR "${GIT_SEQUENCE_EDITOR-}"
		_d_whole=true
		{
			[ -z "${BASH_VERSION-}" ] || _d_declare
			export -p
			if [ -n "${BASH_VERSION-}" ]; then
				unset -f _d_record _d_check_owner _d_is_target _d_signal _d_identify _d_resolve _d_init _d_open \
					_d_load _d_next _d_pass _d_take _d_report _d_connect _d_enter _d_begin _d_refuse _d_declare _d_drop_editors _d_save
				declare -f
			fi
			# The rest of the file is left from an older state.
			command printf 'return\n'
		} 1<>"$_d_files.$_d_spare" || _d_whole=false
		[ $_d_whole = true ] || _d_spare=$_d_slot
		command printf '%s%s//\n' "$_d_spare" "$_d_dir" 1<>"$_d_files.current" || _d_whole=false
		# The script may have closed its output, and _d_record is gone by now.
		[ $_d_whole = true ] || command printf '\036%sunsaved \000' "$_d_nonce" 1<>"$_d_notices"
	fi
	_d_save() { :; }
	return "$1"
}
