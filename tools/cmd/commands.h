/* The subcommands, each defined in the file of its name. */
#ifndef TOOL_CMD_COMMANDS_H
#define TOOL_CMD_COMMANDS_H

#include "common/options.h"

extern const struct command annotate_command;
extern const struct command bench_command;
extern const struct command collect_command;
extern const struct command ctl_command;
extern const struct command diff_command;
extern const struct command doctor_command;
extern const struct command export_command;
extern const struct command flame_command;
extern const struct command info_command;
extern const struct command push_command;
extern const struct command record_command;
extern const struct command report_command;
extern const struct command top_command;

#endif
