/* Multilevel bisection: coarsen the graph, cut the coarsest in several ways, and refine the best on the way back.
 *
 * Coarse vertices depend on each other in circles, so values that run backward only cost more there. What remains of
 * them at the end is put right by force.
 */
#include <string.h>

#include "cut.h"

enum { COARSEST = 64, TRIES = 8, HEAVIEST_PERCENT = 62 };
enum { BACKWARD = 2, FORBIDDEN = 64 }; /* the cost of a value that runs backward, at first and in the end */

/* Each try grows one side from a vertex of its own. */
static int cut_coarsest(struct cut *cut, const struct hypergraph *graph, uint8_t *side) {
    struct arena arena = {0};
    uint8_t *trial = take(&arena, graph->vertex_count, 1);
    int64_t least = INT64_MAX;
    for (int turn = 0; turn < TRIES && !arena.failed; turn++) {
        memset(trial, turn % 2, graph->vertex_count);
        if (turn > 1) trial[scramble(turn) % graph->vertex_count] ^= 1;
        set_sides(cut, graph, trial);
        refine(cut);
        int64_t score = (excess(cut) << 32) + cut->cost;
        if (score < least) least = score, memcpy(side, trial, graph->vertex_count);
    }
    return release(&arena);
}

static int cut_by_levels(struct cut *cut, const struct hypergraph *graph, uint8_t *side, int32_t heaviest_vertex) {
    if (graph->vertex_count <= COARSEST) return cut_coarsest(cut, graph, side);
    struct arena arena = {0};
    struct hypergraph coarse = {0};
    int32_t *target = take(&arena, graph->vertex_count, sizeof *target);
    uint8_t *coarse_side = take(&arena, graph->vertex_count, 1);
    int failed = arena.failed || coarsen(&coarse, graph, target, heaviest_vertex);
    if (!failed && 10ll * coarse.vertex_count > 9ll * graph->vertex_count) {
        failed = cut_coarsest(cut, graph, side);
    } else if (!failed && !(failed = cut_by_levels(cut, &coarse, coarse_side, heaviest_vertex))) {
        for (int32_t vertex = 0; vertex < graph->vertex_count; vertex++) side[vertex] = coarse_side[target[vertex]];
        set_sides(cut, graph, side);
        refine(cut);
    }
    release(&coarse.arena);
    release(&arena);
    return failed;
}

/* Leave no value running backward, by moving what makes such values to side 0, or what uses them to side 1. */
static void straighten(const struct hypergraph *graph, uint8_t *side, int toward) {
    for (int32_t turn = 0; turn < graph->vertex_count; turn++) {
        int32_t vertex = toward ? turn : graph->vertex_count - 1 - turn;
        for (int32_t i = graph->net_start[vertex]; i < graph->net_start[vertex + 1]; i++) {
            int32_t net = graph->nets_of[i], maker = graph->pins[graph->pin_start[net]];
            if (graph->nets[net].directed && side[maker] > side[vertex]) side[maker] = side[vertex] = toward;
        }
    }
}

/* The cost for the balance that it buys: lower is better. */
static double ratio(const struct cut *cut) { return (cut->cost + 1.0) / (cut->weight[0] * cut->weight[1] + 1e-9); }

static void choose_straight(struct cut *cut, const struct hypergraph *graph, uint8_t *side, uint8_t *trials[3]) {
    int32_t count = graph->vertex_count;
    for (int32_t vertex = 0; vertex < count; vertex++) trials[2][vertex] = vertex >= count / 2;
    for (int toward = 0; toward < 2; toward++) straighten(graph, memcpy(trials[toward], side, count), toward);
    int was_straight = !memcmp(trials[0], side, count);
    if (was_straight) return;
    double least = 1e300;
    cut->backward = FORBIDDEN;
    for (int turn = 0; turn < 3; turn++) {
        set_sides(cut, graph, trials[turn]);
        refine(cut);
        straighten(graph, trials[turn], turn % 2);
        set_sides(cut, graph, trials[turn]);
        if (ratio(cut) < least) least = ratio(cut), memcpy(side, trials[turn], count);
    }
}

int bisect(const struct hypergraph *graph, uint8_t *side) {
    struct arena arena = {0};
    int32_t count = graph->vertex_count;
    struct cut cut = {.backward = BACKWARD, .heaviest = (int64_t)count * HEAVIEST_PERCENT / 100};
    open_cut(&cut, graph, &arena);
    uint8_t *trials[3] = {take(&arena, count, 1), take(&arena, count, 1), take(&arena, count, 1)};
    arena.failed = arena.failed || cut_by_levels(&cut, graph, side, 1 + 3 * count / COARSEST);
    if (!arena.failed) choose_straight(&cut, graph, side, trials);
    return release(&arena);
}
