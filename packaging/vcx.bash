# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Completion for vcx. The words come from --help, so they cannot go stale.

_vcx() {
    local current=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD - 1]}
    local verbs=() word help words

    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == -- ]] && return
    done
    ((COMP_CWORD > 1)) && verbs=("${COMP_WORDS[1]}")
    if ((COMP_CWORD > 2)) && [[ ${verbs[0]} =~ ^(cache|fault)$ ]]; then
        verbs+=("${COMP_WORDS[2]}")
    fi
    help=$("$1" "${verbs[@]}" --help 2>/dev/null)

    if [[ $current == -* ]]; then
        words=$(grep -oP '^  (-\w, )?\K--[\w-]+' <<<"$help")
    elif [[ $last == --name ]]; then
        words=$("$1" ps 2>/dev/null | awk 'NR > 1 { print $1 }')
    elif [[ $last == -* ]]; then
        # An option's choices, written as {a,b} or a|b.
        words=$(grep -oP -- "^  \Q$last\E \{?\K[a-z][a-z0-9,|]*" <<<"$help")
    else
        words=$(grep -oP '^    \K[a-z][\w-]*|^  \{\K[a-z,-]+' <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words//[,|]/ }" -- "$current" |
        sort -u)
}

complete -o default -F _vcx vcx
