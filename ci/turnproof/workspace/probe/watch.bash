# Every bash of a repeated call reads this first. Just before a program is run, it becomes a function that runs
# it and logs its exit status, folder and expanded words, so that no pipe or `|| true` can hide them.

# A version manager such as pyenv only picks a program, and watching its scripts would take ten times as long.
[[ $0 == /*/shims/* || $0 == /*/libexec/* || $0 == /*env/plugins/* ]] && [[ $0 != "${_TP_FOLDER%/*/*}"/* ]] && return

_tp_run() {
  local -; set +eu
  local name=${1##*/} last=${!#} at code named= muted=
  [[ $name == python* && $2 == -m ]] && name=$3
  [[ $_TP_NAMED && " $* " == $_TP_NAMED ]] && named=1 && declare -px >"$_TP_FOLDER/environment"
  for ((at = 1; at <= $#; at++)); do  # dash would not read this file
    [[ ( ${!at} == sh || ${!at} == */bin/sh ) && ( $at == 1 || ${*:at+1:1} == -*c ) ]] && set -- "${@:1:at-1}" bash "${@:at+1}"
  done
  local run=("$@") first=
  # bash and dash differ, so a script of sh's gets bash only if that is the way to see the named command.
  [[ $_TP_NAMED && ! $named && $1 == */* && -f $1 && -w $1 && -x $1 ]] && read -rn 20 first <"$1"
  [[ ( $first == '#!/bin/sh' || $first == '#!/usr/bin/env sh' ) && $(<"$1") == $_TP_NAMED ]] && run=(bash "$@")
  if [[ ! $named && $_TP_MUTED == *" $name "* ]] && _tp_shows_the_text "$name" "$@"; then
    muted=1
    echo "($name)"
    builtin command "$@" >/dev/null
  elif ((BASHPID != $$)); then  # It may be a background job, which `kill $!` must reach.
    builtin command "${run[@]}" <&0 &
    trap "kill $!" TERM
    wait $!
  else
    builtin command "${run[@]}"
  fi
  code=$?
  # A test run that lost its reader would fail for that alone.
  if [[ -p /dev/stdin && ! -f $last && ( $name == head || "$name $*" == grep*\ -*[qm]* ) ]]; then
    builtin command head -c 20000000 >/dev/null
  fi
  printf '%s\0' "$code" "$PWD" "$#" "$@" >>"$_TP_FOLDER/log"
  [[ ! $named && $_TP_EXCUSED == *" $name "* && ( $muted || $_TP_MUTED != *" $name "* ) ]] && return 0
  return $code
}

_tp_shows_the_text() {
  case "$1 ${*:3}" in "git "*diff* | "git "*show* | "git "*status* | "git "*log* | "git "*commit*) return ;; esac
  [[ "$* " == *[\ /:]"$_TP_FILE "* && ! -p /dev/stdin && /dev/stdout -ef /dev/fd/97 ]]
}

_tp_wrap() {
  local -; set -f +eux
  local word words previous seen=0 IFS=$' \t\n'
  words=(${BASH_COMMAND:0:400})
  [[ $BASH_COMMAND == exec\ [[:alpha:]./]* ]] && exec() { _tp_run "$@"; exit; }
  for word in "${words[@]}"; do
    [[ $word == *=* ]] || ((++seen <= 6)) || break
    [[ $previous == *[\(\`]which || $previous == -v ]] && word=$(type -P "${word%%[\)\`]*}")
    previous=$word
    [[ $word == *[\$~\"\']* && $word != *[^[:alnum:]_./{}\$~\"\'-]* ]] && eval "word=$word" 2>/dev/null
    word=${word%% *}; word=${word#\\}
    [[ $word == [[:alpha:]./]* && $word != *[^[:alnum:]_./+@-]* ]] || continue
    declare -F "$word" >/dev/null || enable "$word" 2>/dev/null || ! type -P "$word" >/dev/null ||
      eval "function $word { _tp_run $word \"\$@\"; }"
  done
  return 0
}

command() { if [[ $1 == -* ]]; then builtin command "$@"; else _tp_run "$@"; fi; }

set -T
trap '[[ ${FUNCNAME[0]-} == _tp_* ]] || _tp_wrap' DEBUG
