"""The structures of native/packed/, which explains them. Every field is an 8-byte number or address."""

from gatec_runtime.support.ffi import structure

Counts = structure("packing.h:counts", "cycles groups_run windows_changed spreads groups_swept cost_of_sweeps packings")
UndoLog = structure("packing.h:undo_log", "is_watched rows row_words count cycle")
Port = structure("burst.h:port", "word width data bytes dataset_stride cycle_stride key")
Exchange = structure(
    "burst.h:exchange", "number send_count send_word first_row receive_count receive_word receive_rows"
)
Ending = structure(
    "burst.h:ending",
    "may_stop running cycle port_word port_words kept_count kept memory row_words first_words mask rows",
)
History = structure("burst.h:history", "first_dataset datasets slot_count slots state logs")
Burst = structure(
    "burst.h:burst",
    "first_dataset datasets chips cycles_run link exchange_count exchanges "
    "first_cycle cycles commit input_count inputs output_count outputs ending history",
)
