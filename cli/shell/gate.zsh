# zsh's half of `sentinel shell`, read as .zshenv. channel.py describes the messages.
#
# preexec gets a whole line, with its history and aliases expanded, before any of it has run. A line that must not
# run is skipped by a DEBUG trap, which zsh calls before each command and its redirections.
# The functions come before the user's files, so that no alias changes them.

typeset -g _sentinel_key=$SENTINEL_CHANNEL _sentinel_serial=0 _sentinel_mark= _sentinel_status= _sentinel_folder=$ZDOTDIR
typeset -g _sentinel_channel=220
unset SENTINEL_CHANNEL

_sentinel_send() {
	builtin print -rN -u $_sentinel_channel -- "<$_sentinel_key" $((++_sentinel_serial)) "$PWD" "$@" ">$_sentinel_key"
}

_sentinel_ask() {
	_sentinel_send "$@" '' || return 125
	_sentinel_await
}

_sentinel_await() {
	emulate -L zsh
	local _sentinel_reply
	while IFS= builtin read -rd '' -u $_sentinel_channel _sentinel_reply; do
		if [[ $_sentinel_reply == "$_sentinel_serial "* ]]; then
			builtin eval "${_sentinel_reply#* }"
			return
		fi
	done
	return 125
}

_sentinel_send_with_environment() {
	emulate -L zsh
	local _sentinel_name
	local -a _sentinel_fields
	for _sentinel_name in ${(k)parameters[(R)*-export*]}; do
		_sentinel_fields+=("$_sentinel_name=${(P)_sentinel_name}")
	done
	_sentinel_send "$@" "${_sentinel_fields[@]}"
}

_sentinel_tell() {
	emulate -L zsh
	local _sentinel_name _sentinel_value
	local -a _sentinel_fields
	for _sentinel_name; do
		if [[ $_sentinel_name != \$* ]]; then
			if [[ ${functions[$_sentinel_name]} != (|*'builtin autoload -X'*) ]]; then
				_sentinel_fields+=(function $_sentinel_name "$_sentinel_name () {"$'\n'"${functions[$_sentinel_name]}"$'\n}')
			fi
		elif [[ ${parameters[${_sentinel_name#?}]} != (|*-export*) ]]; then
			_sentinel_value=${(P)${_sentinel_name#?}}
			_sentinel_fields+=(variable $_sentinel_name "${_sentinel_name#?}=${(qq)_sentinel_value}")
		fi
	done
	_sentinel_ask told "${(j: :)@}" "${_sentinel_fields[@]}"
}

_sentinel_run() { _sentinel_status=; }

_sentinel_hold() {
	_sentinel_ask answer
	_sentinel_status=$?
}

_sentinel_ask_about_line() {
	local _sentinel_options=globstar
	[[ -o globdots ]] && _sentinel_options+=:dotglob
	emulate -L zsh
	_sentinel_send_with_environment line "$1" $_sentinel_options
	# Telling the likely names unasked saves most lines a round trip.
	_sentinel_tell ${(s: :)${${1:0:200}//[^[:alnum:]_.:+\$-]/ }}
}

_sentinel_line() {
	_sentinel_status=125
	{ _sentinel_ask_about_line "$3" } always {
		if [[ -n $_sentinel_status ]]; then
			unsetopt localtraps localoptions
			setopt debugbeforecmd
			trap '[[ -n $_sentinel_status && $ZSH_EVAL_CONTEXT == toplevel:trap ]] && { setopt errexit; return $_sentinel_status }' DEBUG
		fi
	}
}

# After an error in one preexec hook, zsh skips the others and runs the line. So none may come before ours, not even
# the function named preexec. The mark goes on last, when the theme has made its prompt.
_sentinel_order_hooks() {
	emulate -L zsh
	local -a _sentinel_first=(_sentinel_line)
	if (( $+functions[preexec] )); then
		functions[_sentinel_their_preexec]=$functions[preexec]
		unfunction preexec
	fi
	(( $+functions[_sentinel_their_preexec] )) && _sentinel_first+=(_sentinel_their_preexec)
	preexec_functions=($_sentinel_first ${preexec_functions:|_sentinel_first})
	precmd_functions=(${precmd_functions:#_sentinel_prompt} _sentinel_prompt)
}

_sentinel_save_history() {
	emulate -L zsh -o histfcntllock -o nohistsavebycopy
	(( SAVEHIST )) && builtin fc -AI /proc/self/fd/221
	unset HISTFILE # the rc file may have been read again
}

_sentinel_prompt() {
	local _sentinel_last=$?
	if [[ -n $_sentinel_status ]]; then
		_sentinel_last=$_sentinel_status _sentinel_status=
		trap - DEBUG
	fi
	emulate -L zsh -o extendedglob
	_sentinel_order_hooks
	_sentinel_save_history
	_sentinel_ask prompt $_sentinel_last
	PS1=$_sentinel_mark${PS1/\[sentinel[a-z -]#\] }
}

# Called by the .zshrc that lies beside this file.
_sentinel_install() {
	zmodload zsh/parameter
	_sentinel_send_with_environment hello "${HISTFILE-}" ''
	_sentinel_await
	unset HISTFILE
	() { setopt localoptions histfcntllock; builtin fc -R /proc/self/fd/221; }
	_sentinel_order_hooks
	zshaddhistory_functions+=(_sentinel_order_hooks) # an rc file that is read again may empty both other lists
	zshexit_functions+=(_sentinel_save_history)
}

_sentinel_own_folder() {
	if [[ -n $SENTINEL_ZDOTDIR ]]; then ZDOTDIR=$SENTINEL_ZDOTDIR; else unset ZDOTDIR; fi
	unset SENTINEL_ZDOTDIR
}

_sentinel_own_folder
[[ -f ${ZDOTDIR:-$HOME}/.zshenv ]] && source ${ZDOTDIR:-$HOME}/.zshenv
SENTINEL_ZDOTDIR=${ZDOTDIR-} ZDOTDIR=$_sentinel_folder
setopt rcs
