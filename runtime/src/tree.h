/* An ordered collection (an AVL tree) of nodes that live inside their owners. Keys may repeat. */
#ifndef OMP2PTX_TREE_H
#define OMP2PTX_TREE_H

#include <stddef.h>
#include <stdint.h>

struct node {
    struct node *children[2];
    uintptr_t key;
    int height;
};

struct tree {
    struct node *root;
};

void tree_insert(struct tree *, struct node *, uintptr_t key);
void tree_remove(struct tree *, struct node *);

/* The node with the greatest key not above `key`, or the least not below it; or null. */
struct node *tree_at_most(const struct tree *, uintptr_t key);
struct node *tree_at_least(const struct tree *, uintptr_t key);

/* The structure that holds a node, or null for null. */
static inline void *node_owner(struct node *node, size_t offset)
{
    return node ? (char *)node - offset : NULL;
}

#define OWNER(node, type, member) ((type *)node_owner(node, offsetof(type, member)))

#endif
