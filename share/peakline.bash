# Completion for bash, and for zsh after `autoload -U bashcompinit; bashcompinit`.
# Commands and options are read from the help.

_peakline_words() {
    local program=$1 command=$2 previous=$3
    case $previous in
    --format) echo perfetto pprof speedscope folded csv sqlite ;;
    --table) echo lines processes spaces at_peak findings objects operations uses touches steps ;;
    --at) echo peak exit ;;
    --pick) echo plan checks beside ;;
    --profile) echo time device ;;
    *) "$program" "$command" --help 2>/dev/null | sed -n 's/^  \(-[a-z], \)\{0,1\}\(--[a-z-]*\).*/\2/p' ;;
    esac
}

_peakline() {
    local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local words=
    if [ "$COMP_CWORD" = 1 ]; then
        words=$("$program" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p')
    else
        case $previous:$word in
        --format:* | --table:* | --at:* | --pick:* | --profile:* | *:-*)
            words=$(_peakline_words "$program" "${COMP_WORDS[1]}" "$previous")
            ;;
        esac
    fi
    # shellcheck disable=SC2207
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}

complete -o default -F _peakline peakline
