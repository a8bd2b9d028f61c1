"""Tables of spectra and readings. Each format gives `Cells`, in which `layout` finds a `Table`."""
