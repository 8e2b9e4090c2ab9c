# Records assets/tour.gif. With braid on the PATH, run `vhs demo/tour.tape` from the project's top.
Output assets/tour.gif
Set Shell bash
Set FontFamily "DejaVu Sans Mono"
Set FontSize 14
Set Width 1240
Set Height 800
Set Padding 12
Set Framerate 8

Hide
Type "export HOME=$(mktemp -d) && cd && clear" Enter
Show
Type "braid demo" Enter
Wait+Screen /Try it/
Sleep 3s

# The rows change along a branch.
Right@900ms 2
Enter
Sleep 2.5s
Escape
Sleep 500ms
Left@200ms 2

# A run, its records, and why one has its value.
Enter
Sleep 1.2s
Enter
Sleep 2s
Type "$"
Type "v"
Sleep 1.5s
Down@200ms 4
Right@200ms 2
Type "w"
Sleep 4s
Escape
Sleep 400ms
Escape
Sleep 400ms

# Taking the run back.
Type "/Support" Enter
Type "u"
Sleep 3s
Ctrl+S
Sleep 2s

Type "/Orders" Enter
Sleep 4s
Hide
Type "q"
Sleep 1s
