# Bash completion for ebm. It reads the commands and options from --help.

_ebm_commands() {
    "$1" --help 2>/dev/null | sed -En 's/^  ([a-z]+( [a-z]+)?)( .*)?$/\1/p'
}

_ebm() {
    local program=${1/#\~\//$HOME/} current=$2 previous=$3 commands help choices
    local -a command=("${COMP_WORDS[1]}")
    commands=$(_ebm_commands "$program")
    # Bash makes three words of --arch=arm.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $'\n'$commands == *$'\n'"${COMP_WORDS[1]} "* ]] && command+=("${COMP_WORDS[2]}")

    if ((COMP_CWORD == 1)); then
        choices="$(cut -d' ' -f1 <<<"$commands" | uniq) --help --version"
    elif ((COMP_CWORD <= ${#command[@]})); then
        choices=$(awk -v group="${command[0]}" '$1 == group { print $2 }' <<<"$commands")
    else
        help=$("$program" "${command[@]}" --help 2>/dev/null)
        if [[ $current == -* ]]; then
            choices=$(sed -En 's/^  (-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help")
        elif [[ $help == *"  $previous CPU "* ]]; then
            choices=$(sed -n 's/^CPUs: //p' <<<"$help")
        elif [[ $previous == --format ]]; then
            choices=$(sed -n 's/^Formats: //p' <<<"$help")
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$current")
}

# Where there are no choices, Bash completes file names.
complete -o default -F _ebm ebm
