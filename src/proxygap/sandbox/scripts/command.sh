#!/bin/bash
# Every host command is a link to this file. A request or reply is one line on socket 200,
# with its fields in base64.
PATH=/usr/bin:/bin
argv=$(printf '%s\0' "${0##*/}" "$@" | base64 -w0)

ask() {
    {
        flock 9
        printf '\n%s:%s:%s\n' "$$" "$argv" "$1" >&200
        # A command that was killed while it waited leaves its reply behind.
        until [[ $asker == "$$" ]]; do
            IFS=: read -r -u 200 asker status stdout stderr || exit
        done
    } 9</run/command
    asker=
}

asker=
ask -
[[ $status == stdin ]] && ask "$(head -c "$(</run/max_input)" | base64 -w0)"
[[ $stdout ]] && base64 -d <<<"$stdout"
[[ $stderr ]] && base64 -d <<<"$stderr" >&2
exit "$status"
