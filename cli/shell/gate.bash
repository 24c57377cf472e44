# bash's half of `sentinel shell`. channel.py describes the messages.
#
# Enter is a macro of two keys. The first asks about the edit buffer, and only its answer makes the second accept it.
# A DEBUG trap would come too late: by then bash has opened the redirections of a compound command.
# The functions come before the user's rc file, so that no alias changes them.

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 501)); then
	echo "sentinel: the gated shell needs bash 5.1 or later, or zsh." >&2
	exit 125
fi
_sentinel_key=$SENTINEL_CHANNEL _sentinel_serial=0 _sentinel_mark= _sentinel_continues=0 _sentinel_expands=
unset SENTINEL_CHANNEL

_sentinel_begin() { builtin printf '%s\0' "<$_sentinel_key" $((++_sentinel_serial)) "$PWD" "$@"; } >&220

_sentinel_end() {
	local _sentinel_reply
	builtin printf '\0%s\0' ">$_sentinel_key" >&220 || return 125
	while IFS= builtin read -rd '' -u 220 _sentinel_reply; do
		if [[ $_sentinel_reply == "$_sentinel_serial "* ]]; then
			builtin eval "${_sentinel_reply#* }"
			return
		fi
	done
	return 125
}

_sentinel_tell() {
	local IFS=' ' _sentinel_name
	_sentinel_begin told "$*"
	for _sentinel_name; do
		if [[ $_sentinel_name == \$* ]]; then
			builtin printf '%s\0' variable "$_sentinel_name"
			builtin declare -p -- "${_sentinel_name#?}" 2>&- || :
			builtin printf '\0'
		elif [[ ${BASH_ALIASES[$_sentinel_name]+set} ]] && builtin shopt -q expand_aliases; then
			builtin printf '%s\0' alias "$_sentinel_name" "${BASH_ALIASES[$_sentinel_name]}"
		fi
		if builtin declare -F -- "$_sentinel_name" >/dev/null; then
			builtin printf '%s\0' function "$_sentinel_name"
			builtin declare -f -- "$_sentinel_name"
			builtin printf '\0'
		fi
	done >&220 2>&-
	_sentinel_end
}

# Telling the likely names unasked saves most lines a round trip.
_sentinel_ask_about_line() {
	local IFS=$' \t\n' _sentinel_words=${READLINE_LINE:0:200}
	_sentinel_begin line "$READLINE_LINE" "$BASHOPTS"
	{ builtin declare -px && builtin printf '\0%s\0' ">$_sentinel_key"; } >&220
	[[ $_sentinel_words == ' '* ]] || _sentinel_words+=" ${BASH_ALIASES[${_sentinel_words%% *}]-}"
	_sentinel_tell ${_sentinel_words//[^[:alnum:]_.:+\$-]/ }
}

_sentinel_bind() {
	local _sentinel_map
	for _sentinel_map in emacs vi-insert vi-command; do builtin bind -m $_sentinel_map "$@"; done
}

_sentinel_second_key() {
	if [[ -o emacs ]]; then builtin bind "\"\\e[998~\": $1"; else _sentinel_bind "\"\\e[998~\": $1"; fi
}

_sentinel_run() { _sentinel_second_key accept-line; }

_sentinel_more() { READLINE_LINE+=$'\n' READLINE_POINT=${#READLINE_LINE}; }

_sentinel_hold() {
	_sentinel_line=$READLINE_LINE READLINE_LINE=_sentinel_held
	_sentinel_run
}

# Runs in place of a line that this shell must not run, so that the answer has a cooked terminal and sets $?.
_sentinel_held() {
	local _sentinel_shown=${PS1@P}
	_sentinel_shown=${_sentinel_shown##*$'\n'}
	builtin printf '\e[A\r\e[K%s%s\n' "${_sentinel_shown//[$'\1\2']/}" "$_sentinel_line" >&2
	builtin history -s -- "$_sentinel_line"
	_sentinel_begin answer
	_sentinel_end
}

# Fails when the result is to be edited and not run. bash must not expand it a second time.
_sentinel_expand_history() {
	local _sentinel_typed=$READLINE_LINE _sentinel_text
	if [[ $_sentinel_typed != *$'\n'* ]]; then
		# `history -p` drops the latest entry, taking it for its own, unless one has been pushed since.
		builtin history -s _sentinel_ && builtin history -d -1
		builtin history -p -- "$_sentinel_typed" >|/proc/self/fd/222 || return
		IFS= builtin read -rd '' _sentinel_text </proc/self/fd/222
		READLINE_LINE=${_sentinel_text%$'\n'} READLINE_POINT=${#READLINE_LINE}
	fi
	if [[ $READLINE_LINE != "$_sentinel_typed" ]]; then
		if [[ $_sentinel_typed == *:p* ]] || builtin shopt -q histverify; then return 1; fi
	fi
	_sentinel_expands=1
	builtin set +H
}

_sentinel_enter() {
	_sentinel_second_key '""'
	_sentinel_hook_prompt
	if ((_sentinel_continues)); then
		_sentinel_continues=0
		builtin echo "sentinel: bash wants more of a line that was judged as whole, so it is dropped." >&2
		builtin kill -INT $$
	elif [[ $READLINE_LINE != *[![:space:]]* ]]; then
		_sentinel_run
	elif [[ $- != *H* || $READLINE_LINE != *[\!^]* ]] || _sentinel_expand_history; then
		_sentinel_ask_about_line || :
	fi
}

_sentinel_prompt() {
	_sentinel_begin prompt $?
	HISTFILE=/proc/self/fd/221 # the rc file may have been read again
	builtin history -a
	_sentinel_end || :
	_sentinel_continues=0
	if [[ $_sentinel_expands ]]; then builtin set -H; fi
	_sentinel_expands=
	[[ -o emacs || -o vi ]] || builtin set -o emacs
	_sentinel_hook_enter
	[[ ${PS1-} == *_sentinel_mark* ]] || PS1='${_sentinel_mark}'${PS1-}
	[[ ${PS2-} == *_sentinel_continues* ]] || PS2='${_sentinel_nothing[_sentinel_continues=1]-}'${PS2-}
}

# Each of these two restores the other, since an rc file that is read again may undo either.
_sentinel_hook_prompt() {
	[[ ${PROMPT_COMMAND[*]-} == *_sentinel_prompt* ]] || PROMPT_COMMAND[${#PROMPT_COMMAND[@]} + 1]=_sentinel_prompt
}

_sentinel_hook_enter() {
	local _sentinel_name
	for _sentinel_name in accept-line operate-and-get-next {,vi-}edit-and-execute-command insert-comment vi-eof-maybe; do
		_sentinel_bind -u $_sentinel_name 2>/dev/null
	done
	_sentinel_bind '"\C-m": "\e[997~\e[998~"' '"\C-j": "\e[997~\e[998~"'
}

_sentinel_install() {
	local _sentinel_name=
	_sentinel_bind -x '"\e[997~": _sentinel_enter "$_"'
	_sentinel_hook_enter
	# Some set-ups read the history file again at every prompt.
	[[ ${PROMPT_COMMAND[*]-} == *"history -c"* ]] && _sentinel_name=reread
	_sentinel_begin hello "${HISTFILE-}" "$_sentinel_name"
	builtin declare -px >&220
	_sentinel_end
	HISTFILE=/proc/self/fd/221
	builtin shopt -s promptvars histappend
	_sentinel_hook_prompt
}

if [[ -f ~/.bashrc ]]; then source ~/.bashrc; fi
[[ -o emacs || -o vi ]] || set -o emacs
_sentinel_install
