# Fish completion for ebm. It reads the commands and options from --help.

# Prints a choice and its description on each line. It fails where a file name is wanted.
function __ebm_choices
    set -l words (commandline -opc)
    set -l program (string replace -r '^~/' $HOME/ -- $words[1])
    set -l commands ($program --help 2>/dev/null | string replace -rf '^  ([a-z]+(?: [a-z]+)?)(?: [^a-z]*)?(.*)' '$1\t$2')
    if not set -q words[2]
        string replace -r '^([a-z]+) .*' '$1' -- $commands
        return 0
    end

    set -l command $words[2]
    if set -l group (string replace -rf '^'(string escape --style=regex -- $command)' ' '' -- $commands)
        if not set -q words[3]
            printf '%s\n' $group
            return 0
        end
        set -a command $words[3]
    end

    set -l help ($program $command --help 2>/dev/null)
    if string match -q -- '-*' (commandline -ct)
        string replace -rf '^  (?:-., )?(--[a-z0-9-]+)(?: [A-Z]+)? *(.*)' '$1\t$2' -- $help
    else if string match -q -- "  $words[-1] CPU *" $help
        string replace -f 'CPUs: ' '' -- $help | string split ' '
    else if test "$words[-1]" = --format
        string replace -f 'Formats: ' '' -- $help | string split ' '
    else
        return 1
    end
end

complete -c ebm -n '__ebm_choices >/dev/null' -f -a '(__ebm_choices)'
