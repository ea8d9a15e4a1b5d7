_healthctl_after() {
  case $1 in
    # CASES
  esac
}

_healthctl() {
  local commands flags route="" word current=${COMP_WORDS[COMP_CWORD]}
  _healthctl_after ""
  for word in "${COMP_WORDS[@]:1:$((COMP_CWORD - 1))}"; do
    if [[ " $commands " == *" $word "* ]]; then
      route="$route $word"
      _healthctl_after "$route"
    fi
  done
  [[ $current == -* ]] && commands="$flags --help"
  COMPREPLY=($(compgen -W "$commands" -- "$current"))
}

complete -o default -F _healthctl healthctl
