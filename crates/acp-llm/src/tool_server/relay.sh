# shellcheck shell=sh
PATH=$PATH:/usr/bin:/bin
cd "$1" && rm -f "$$".* && mkfifo "$$.requests" "$$.replies" || exit
exec 3<>"$$.requests" 4<>"$$.replies"
echo "$$" >door && read -r _ <&4 || exit
exec 5>"$$.requests" 6<"$$.replies" 3>&- 4>&-
rm "$$".*
cat <&6 5>&- &
exec cat >&5 6<&-
