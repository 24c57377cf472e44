# Read as .zshrc, after gate.zsh.
_sentinel_own_folder
[[ -f ${ZDOTDIR:-$HOME}/.zshrc ]] && source ${ZDOTDIR:-$HOME}/.zshrc
_sentinel_install
