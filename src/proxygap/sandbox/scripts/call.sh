__save() {
    # The code's options and redirections must not reach this function's work.
    set +aeuvxC +o pipefail
    local IFS=$' \t\n' __name
    {
        for __name in $(compgen -v); do
            case $__name in
            __name | __status | _ | BASH* | COMP_* | DIRSTACK | EPOCH* | EUID | FUNCNAME | GROUPS | \
                HISTCMD | IFS | LINENO | PIPESTATUS | PPID | PWD | *RANDOM | SECONDS | SHELLOPTS | \
                SHLVL | UID) ;;
            *)
                declare -p "$__name"
                printf '%s\0%s\0' "$__name" "${!__name}" >&3
                ;;
            esac
        done
        declare -f
        shopt -p
        printf 'builtin cd -- %q\n' "$PWD"
    } >/state/next.sh 3>/state/next.values &&
        /bin/mv /state/next.sh /state/saved.sh && /bin/mv /state/next.values /state/values
}
{ . /state/saved.sh; } 2>/dev/null
trap '{ __save; } 2>/dev/null' EXIT
eval "$(</run/code)"
# Once more, in case the code set an EXIT trap of its own.
{ __status=$?; [[ $(trap -p EXIT) == *__save* ]] || __save; set +x; } 2>/dev/null
exit "$__status"
