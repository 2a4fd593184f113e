#!/bin/sh
# For each session pi-acp runs "pi --version" twice and asks npm for updates. This stand-in
# answers at once, and with no version there is no update check.
echo '?'
