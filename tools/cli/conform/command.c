/* `tenon conform`: runs cases, and puts the plugins that are named through every check. */
#include "conform/checks.h"
#include "conform/report.h"
#include "conform/verdict.h"

enum {
    /* Guesses at a node, and how many that the operator takes are kept, for its first element type.
     * Each other type gets the guesses that were kept, until it takes one. */
    N_ATTEMPTS = 400,
    N_KEPT = 6,
    N_KEPT_LARGE = 1,
};
enum { DEFAULT_SEED = 1, DEFAULT_TIMEOUT_SECONDS = 30 };

static Tolerance tolerance = {1e-3, 1e-5};
static char **chosen_checks, **filters, *junit_path;
static int seed = DEFAULT_SEED, timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
static gboolean is_in_process;

static const GOptionEntry options[] = {
    {"check", 0, 0, G_OPTION_ARG_STRING_ARRAY, &chosen_checks, "Run only this check", "NAME"},
    {"filter", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filters,
     "Keep only the case folders and OpCodes that match, with * and ?", "PATTERN"},
    {"seed", 0, 0, G_OPTION_ARG_INT, &seed, "The seed of generated inputs (default: 1)", "N"},
    {"rtol", 0, 0, G_OPTION_ARG_DOUBLE, &tolerance.relative, "Relative tolerance (default: 1e-3)",
     "R"},
    {"atol", 0, 0, G_OPTION_ARG_DOUBLE, &tolerance.absolute, "Absolute tolerance (default: 1e-5)",
     "A"},
    {"timeout", 0, 0, G_OPTION_ARG_INT, &timeout_seconds,
     "The seconds that each check may take (default: 30)", "S"},
    {"in-process", 0, 0, G_OPTION_ARG_NONE, &is_in_process,
     "Start no child processes, for a debugger", NULL},
    {"junit", 0, 0, G_OPTION_ARG_FILENAME, &junit_path, "Write the results as JUnit XML", "FILE"},
    {NULL},
};

/* One check of one case, or of one operator on generated nodes. */
typedef struct {
    Trial trial;
    const Probe *probe;
    const Check *check;
} Job;

static const char *subject_of(const Job *job)
{
    return job->probe ? job->probe->opcode : job->trial.folder;
}

static bool is_chosen(const char *check)
{
    return !chosen_checks || g_strv_contains((const char *const *)chosen_checks, check);
}

static bool passes_filter(const char *subject)
{
    g_autofree char *name = g_path_get_basename(subject);

    for (char **filter = filters; filter && *filter; filter++)
        if (g_pattern_match_simple(*filter, subject) || g_pattern_match_simple(*filter, name))
            return true;
    return !filters;
}

static void append_word(GString *command, const char *option, const char *word)
{
    bool is_plain = g_regex_match_simple("^[\\w./:=+-]+$", word, G_REGEX_RAW, 0);
    g_autofree char *quoted = is_plain ? g_strdup(word) : g_shell_quote(word);

    g_string_append_printf(command, "%s %s", option, quoted);
}

static char *repeating_command(const Job *job, const char *check)
{
    const Cli *cli = job->trial.cli;
    GPtrArray *lists[] = {cli->runtime_options, cli->model_options, cli->session_options};
    GString *command = g_string_new("tenon conform");

    for (char **plugin = cli->plugins; *plugin; plugin++)
        append_word(command, " --plugin", *plugin);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const char *const *option = option_list(lists[i]); *option; option++)
            if (!g_str_has_prefix(*option, "threads=")) /* the checks choose their own */
                append_word(command, " --set", *option);
    append_word(command, job->probe ? " --filter" : "", subject_of(job));
    g_string_append_printf(command, " --check %s --seed %d", check, seed);
    if (tolerance.relative != 1e-3 || tolerance.absolute != 1e-5)
        g_string_append_printf(command, " --rtol %g --atol %g", tolerance.relative,
                               tolerance.absolute);
    return g_string_free(command, FALSE);
}

/* Does @work and reports it as @check. Yields whether there was no failure. */
static bool judge(Report *report, const Job *job, const char *check,
                  TenonStatus (*work)(const void *job))
{
    report_progress(report, subject_of(job), check);
    verdict_reach(work, job, is_in_process ? 0 : (unsigned)timeout_seconds);
    if (!verdict->has_failed) {
        if (verdict->applies)
            report_add(report, subject_of(job), check, NULL, NULL);
        return true;
    }

    g_autoptr(GString) failure = g_string_new(NULL);
    g_autofree char *repeat = repeating_command(job, check);

    g_string_printf(failure, "check %s: ", check);
    if (verdict->culprit && g_strcmp0(verdict->culprit, subject_of(job)) != 0)
        g_string_append_printf(failure, "%s: ", verdict->culprit);
    if (*verdict->circumstances)
        g_string_append_printf(failure, "%s: ", verdict->circumstances);
    report_add(report, subject_of(job), check, g_string_append(failure, verdict->message)->str,
               repeat);
    return false;
}

static TenonStatus check_sample(const Job *job, TenonStatus (*run)(const Trial *), guint32 number)
{
    g_autoptr(Sample) sample =
        generate_sample(job->probe, number / N_ATTEMPTS, number % N_ATTEMPTS);
    g_autofree char *text = sample ? sample_describe(sample) : NULL;
    Trial trial = job->trial;

    if (!sample)
        return TENON_DECLINED;
    trial.sample = sample;
    g_strlcpy(verdict->circumstances, text, sizeof verdict->circumstances);
    return run(&trial);
}

static bool keep_if_taken(const Job *job, guint32 number)
{
    size_t n_earlier_runs = *job->probe->n_runs;

    if (verdict->has_failed || verdict->n_samples == MAX_SAMPLES)
        return false;

    TenonStatus status = check_sample(job, check_bounds, number);

    if (status == TENON_DECLINED || *job->probe->n_runs == n_earlier_runs)
        return false;
    verdict->samples[verdict->n_samples++] = number;
    return true;
}

/* Finds nodes that the operator takes. That runs it, so this is its check of bounds too. */
static TenonStatus find_samples(const void *context)
{
    const Job *job = context;
    size_t n_kept[2] = {0};

    for (guint32 attempt = 0; attempt < N_ATTEMPTS; attempt++) {
        bool is_large = attempt % GENERATE_LARGE_EVERY == GENERATE_LARGE_EVERY - 1;

        if (is_large ? n_kept[0] > 0 && n_kept[1] < N_KEPT_LARGE : n_kept[0] < N_KEPT)
            n_kept[is_large] += keep_if_taken(job, attempt);
    }

    size_t n_shapes = verdict->n_samples;

    for (guint32 dtype = 1; dtype < generate_n_dtypes(job->probe); dtype++)
        for (guint32 i = 0; i < (n_shapes ? n_shapes : N_KEPT); i++)
            if (keep_if_taken(job, dtype * N_ATTEMPTS +
                                       (n_shapes ? verdict->samples[(dtype + i) % n_shapes] : i)))
                break;
    return verdict->n_samples > 0 && is_chosen("bounds") ? TENON_OK : TENON_DECLINED;
}

static TenonStatus check_samples(const void *context)
{
    const Job *job = context;
    size_t n_samples = job->check->is_thorough ? MIN(verdict->n_samples, 3) : verdict->n_samples;
    TenonStatus outcome = TENON_DECLINED;

    for (size_t i = 0; i < n_samples && !verdict->has_failed; i++) {
        TenonStatus status = check_sample(job, job->check->run, verdict->samples[i]);

        if (status != TENON_DECLINED)
            TENON_TRY(outcome = status);
    }
    return outcome;
}

static TenonStatus check_case(const void *context)
{
    const Job *job = context;

    return job->check->run(&job->trial);
}

static TenonStatus check_its_descriptor(const void *context)
{
    const Job *job = context;

    return check_descriptor(job->trial.cli, job->probe);
}

/* After one failure the rest would only show its effects. */
static void judge_all(Report *report, Job job, const Check *first,
                      TenonStatus (*work)(const void *))
{
    for (job.check = first; job.check->name; job.check++)
        if (is_chosen(job.check->name) && !judge(report, &job, job.check->name, work))
            return;
}

static void check_operator(Report *report, Job job, bool has_cases, GString *unreached)
{
    if (!passes_filter(job.probe->opcode) ||
        (is_chosen("descriptor") && !judge(report, &job, "descriptor", check_its_descriptor)) ||
        has_cases)
        return;
    verdict->n_samples = 0;
    if (!judge(report, &job, checks[0].name, find_samples))
        return;
    if (verdict->n_samples == 0)
        g_string_append_printf(unreached, "%s%s", unreached->len ? ", " : "", job.probe->opcode);
    else
        judge_all(report, job, checks + 1, check_samples);
}

static void note_impure(Report *report)
{
    g_autoptr(GString) names = g_string_new(NULL);
    const Probe *probe;

    for (size_t i = 0; (probe = probe_at(i)); i++)
        if (*probe->n_runs > 0 && probe->op.run && !(probe->op.traits & TENON_PURE))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", probe->opcode);
    if (names->len > 0)
        report_note(report, g_string_prepend(
                                names, "These are not TENON_PURE, so no two runs were compared: ")
                                ->str);
}

static void check_plugins(Report *report, const Trial *trial, const GPtrArray *cases)
{
    g_autoptr(GString) unreached = g_string_new(NULL);
    g_autoptr(GArray) were_reached = g_array_new(FALSE, FALSE, sizeof(bool));
    Job job = {*trial};

    for (guint i = 0; i < cases->len; i++) {
        job.trial.folder = cases->pdata[i];
        judge_all(report, job, checks, check_case);
    }
    if (cases->len > 0 && probes_n_runs() == 0 && report->n_failed == 0)
        report_add(
            report, trial->cli->plugins[0], "reach",
            "no case reaches it: compare their OpCodes, opsets and types with `tenon plugins`",
            NULL);

    for (size_t i = 0; probe_at(i); i++)
        g_array_append_vals(were_reached, &(bool){*probe_at(i)->n_runs > 0}, 1);
    job.trial.folder = NULL;
    for (size_t i = 0; (job.probe = probe_at(i)); i++)
        check_operator(report, job, g_array_index(were_reached, bool, i), unreached);

    g_autofree char *runs = g_strdup_printf("%zu runs reached the plugin", probes_n_runs());

    if (unreached->len > 0)
        report_note(
            report,
            g_string_prepend(unreached, "No node could be made up for these, so give them cases: ")
                ->str);
    note_impure(report);
    report_note(report, runs);
    if (probes_n_runs() == 0 && report->n_failed == 0)
        report_add(report, trial->cli->plugins[0], "reach", "no run reached it", NULL);
}

static TenonStatus load_plugins(const Cli *cli, TenonRuntime **out_runtime)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);

    for (const char *const *option = option_list(cli->runtime_options); *option; option++)
        g_ptr_array_add(all, g_strdup(*option));
    for (char **plugin = cli->plugins; *plugin; plugin++)
        g_ptr_array_add(all, g_strconcat("plugin=", *plugin, NULL));
    g_ptr_array_add(all, NULL);
    return tenon_runtime_new(option_list(all), out_runtime);
}

static TenonStatus try_loading(const void *cli)
{
    g_autoptr(TenonRuntime) runtime = NULL;

    return load_plugins(cli, &runtime);
}

static void conform_plugins(Report *report, const Cli *plain, const GPtrArray *cases)
{
    g_autoptr(TenonRuntime) loaded = NULL, probed = NULL;
    const TenonPluginInfo *plugin;
    Cli cli = *plain;

    verdict_reach(try_loading, plain, is_in_process ? 0 : (unsigned)timeout_seconds);
    if (verdict->has_failed || load_plugins(plain, &loaded) != TENON_OK) {
        g_autofree char *failure = g_strconcat("it does not load: ", verdict->message, NULL);

        report_add(report, cli.plugins[0], "load", failure, NULL);
        return;
    }
    cli.runtime = loaded;
    probes_attach(&cli);
    generate_init(&cli, (guint32)seed);
    for (size_t i = 0; (plugin = subject_at(i)); i++)
        if (plugin->error)
            report_add(report, plugin->path, "load", plugin->error, NULL);
    if (probed_runtime_new(&cli, 1, true, &probed) == TENON_OK)
        check_plugins(report, &(Trial){&cli, tolerance, probed}, cases);
    else
        report_add(report, cli.plugins[0], "load", tenon_error_message(), NULL);
}

/* With no plugin under test there is nothing to distrust, and one process is quicker. */
static void conform_cases(Report *report, const Cli *cli, const GPtrArray *cases)
{
    for (guint i = 0; i < cases->len; i++) {
        Job job = {{cli, tolerance, cli->runtime, cases->pdata[i]},
                   .check = &(Check){"outputs", check_outputs}};

        report_progress(report, job.trial.folder, job.check->name);
        verdict_reach(check_case, &job, 0);
        report_add(report, job.trial.folder, job.check->name,
                   verdict->has_failed ? verdict->message : NULL, NULL);
    }
}

static GPtrArray *gather_cases(Report *report, const Cli *cli)
{
    GPtrArray *cases = g_ptr_array_new_with_free_func(g_free);

    for (char **folder = cli->operands; *folder; folder++) {
        guint n_earlier = cases->len;

        cases_find(*folder, cases);
        if (cases->len == n_earlier)
            report_add(report, *folder, "cases",
                       g_file_test(*folder, G_FILE_TEST_IS_DIR)
                           ? "there is no case in it: no folder with a model.* and test_data_set_0"
                           : "there is no such folder",
                       NULL);
    }
    for (guint i = cases->len; i-- > 0;)
        if (!passes_filter(cases->pdata[i]))
            g_ptr_array_remove_index(cases, i);
    return cases;
}

static int check_usage(const Cli *cli)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    g_ptr_array_add(names, "descriptor");
    for (const Check *check = checks; check->name; check++)
        g_ptr_array_add(names, (gpointer)check->name);
    g_ptr_array_add(names, NULL);

    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);

    for (char **name = chosen_checks; name && *name; name++)
        if (!g_strv_contains(option_list(names), *name))
            return cli_usage_error("there is no check '%s'; there are: %s", *name, list);
    if (!(tolerance.relative >= 0 && tolerance.absolute >= 0) || timeout_seconds < 1)
        return cli_usage_error("a tolerance cannot be negative, nor the timeout below 1");
    if (cli->plugins[0])
        return EXIT_SUCCESS;
    if (!cli->operands[0])
        return cli_usage_error("conform needs --plugin FILE, or DIR...");
    if (chosen_checks || seed != DEFAULT_SEED || timeout_seconds != DEFAULT_TIMEOUT_SECONDS)
        return cli_usage_error("--check, --seed and --timeout need --plugin FILE");
    return EXIT_SUCCESS;
}

static int conform_main(const Cli *cli)
{
    if (check_usage(cli) != EXIT_SUCCESS)
        return EXIT_USAGE;

    g_auto(Report) report = report_new();
    g_autoptr(GPtrArray) cases = gather_cases(&report, cli);

    if (cli->plugins[0])
        conform_plugins(&report, cli, cases);
    else
        conform_cases(&report, cli, cases);
    if (report.n_passed + report.n_failed == 0)
        report_add(&report, filters ? filters[0] : "--check", "filter",
                   "it leaves nothing to check", NULL);
    return report_finish(&report, junit_path);
}

const Command conform_command = {
    .name = "conform",
    .operands = "[DIR]...",
    .summary = "Run cases in the ONNX backend test layout, and check each --plugin",
    .max_operands = G_MAXUINT,
    .loads_plugins = true,
    .options = options,
    .main = conform_main,
};
