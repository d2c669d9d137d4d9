/* What the commands of the `tenon` program share. */
#pragma once

#include <glib.h>
#include <stdio.h>
#include <tenon/tenon.h>

enum { EXIT_USAGE = 2 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonGraph, tenon_graph_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonModel, tenon_model_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonRuntime, tenon_runtime_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonSession, tenon_session_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonValue, tenon_value_free)

/* One invocation: its arguments, and the runtime that they ask for. */
typedef struct {
    char **operands; /* the arguments that are no options */
    char **plugins;  /* of the `--plugin` options */
    char **imports;  /* of the `--import` options, each like NAME=MODEL; or NULL */
    GPtrArray *runtime_options, *model_options, *session_options;
    TenonRuntime *runtime;
} Cli;

/* How far a command goes. It takes the common flags and `--set` keys that matter up to there. */
typedef enum { RUNS_MODEL, READS_MODEL, FINDS_PLUGINS, STARTS_RUNTIME } Reach;

typedef struct {
    const char *name;
    const char *operands; /* as --help shows them */
    const char *summary;
    guint min_operands, max_operands;
    Reach reach;
    bool takes_inputs;
    bool takes_images;  /* has the options for images, though no -i */
    bool loads_plugins; /* itself, in other runtimes and processes; its own then has one thread */
    bool lists_bad_plugins; /* it goes on, and only then fails, if a `--plugin` does not load */
    const GOptionEntry *options;
    /* Returns the exit status; a TenonStatus becomes one through cli_exit(). */
    int (*main)(const Cli *cli);
} Command;

extern const Command bench_command, compare_command, compile_command, conform_command, info_command,
    new_plugin_command, plugins_command, quantize_command, run_command, save_command,
    version_command, weights_command;

/* Reports a failure on stderr, and yields the exit status. */
int cli_exit(TenonStatus status);

/* Reports wrong usage on stderr, and yields EXIT_USAGE. */
int cli_usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Yields @status. If that is a failure, puts "@context: " before its message. */
TenonStatus cli_context(const Cli *cli, TenonStatus status, const char *context);

static inline const char *const *option_list(const GPtrArray *options)
{
    return (const char *const *)options->pdata;
}

/* A new list of @options and then @further, which may be NULL. It owns none of them. */
GPtrArray *options_with(const GPtrArray *options, char *const *further);

/* Whether @setting is "NAME=FILE" for @operand, and its name longer than that of @rival, which may
 * be NULL. Both sides may hold a '=', so the longest name that fits is the one meant. */
bool setting_prefers(const char *setting, const TenonOperand *operand, const TenonOperand *rival);

TenonStatus cli_run(TenonSession *session, int n_runs);

/* Reads a model, with those that `--import` adds to it. The caller frees it, even on failure. */
TenonStatus cli_load_graph(const Cli *cli, const char *path, TenonGraph **out_graph);

/* Likewise, and compiles it as the options say. */
TenonStatus cli_load_model(const Cli *cli, const char *path, TenonModel **out_model);

/* Likewise, and opens a session on it. */
TenonStatus cli_open(const Cli *cli, const char *path, TenonModel **out_model,
                     TenonSession **out_session);

/* An array that frees its TenonValues. */
GPtrArray *values_new(void);
