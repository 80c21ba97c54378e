/* Linear walks over a graph in which node v reads tails[start[v]] up to tails[start[v + 1]]. See digraph.py. */
#include <stdint.h>

/* Tarjan's strongly connected components, without recursion. A component is numbered after all that it reads.
 * `work` has room for 5 * count numbers. */
void gatec_components(int64_t count, const int64_t *start, const int32_t *tails, int32_t *component, int64_t *work)
{
    int64_t *visit = work, *low = visit + count, *next = low + count, *path = next + count, *open = path + count;
    int64_t visits = 0, depth = 0, open_count = 0;
    int32_t found = 0;

    for (int64_t node = 0; node < count; node++)
        visit[node] = component[node] = -1;

    for (int64_t root = 0; root < count; root++) {
        if (visit[root] < 0)
            path[depth++] = root;
        while (depth) {
            int64_t node = path[depth - 1];
            if (visit[node] < 0) {
                visit[node] = low[node] = visits++;
                next[node] = start[node];
                open[open_count++] = node;
            }
            if (next[node] < start[node + 1]) {
                int64_t tail = tails[next[node]];
                if (visit[tail] < 0) {
                    path[depth++] = tail; /* this edge is looked at again on the way back */
                    continue;
                }
                if (component[tail] < 0 && low[tail] < low[node])
                    low[node] = low[tail];
                next[node]++;
                continue;
            }
            depth--;
            if (low[node] == visit[node]) {
                do
                    component[open[--open_count]] = found;
                while (open[open_count] != node);
                found++;
            }
        }
    }
}

/* Mark all that the marked nodes read, without looking behind a node that is a stop. */
void gatec_cone(int64_t count, const int64_t *start, const int32_t *tails, const uint8_t *stop, uint8_t *marked,
          int32_t *stack)
{
    int64_t depth = 0;
    for (int32_t node = 0; node < count; node++)
        if (marked[node])
            stack[depth++] = node;
    while (depth) {
        int32_t node = stack[--depth];
        for (int64_t edge = start[node]; !stop[node] && edge < start[node + 1]; edge++)
            if (!marked[tails[edge]]) {
                marked[tails[edge]] = 1;
                stack[depth++] = tails[edge];
            }
    }
}

/* Raise each level to that of every node read plus the edge's length. `order` puts readers last. */
void gatec_longest(int64_t count, const int64_t *start, const int32_t *tails, const uint8_t *length, const int32_t *order,
             int32_t *level)
{
    for (int64_t place = 0; place < count; place++) {
        int32_t node = order[place];
        for (int64_t edge = start[node]; edge < start[node + 1]; edge++)
            if (level[tails[edge]] + length[edge] > level[node])
                level[node] = level[tails[edge]] + length[edge];
    }
}
