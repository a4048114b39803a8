"""A script that reads one mesh file with Assimp and prints the scene as a pickle of plain values.

It runs in a process of its own, because a damaged file can crash Assimp's parsers.
"""

import codecs
import pickle
import sys
from typing import Any

import assimp_py


def _node(node: Any) -> dict[str, Any]:
    return {
        "name": node.name,
        "matrix": node.transformation,
        "meshes": list(node.mesh_indices or ()),
        "children": [_node(child) for child in node.children or ()],
    }


def _mesh(mesh: Any, material: dict[str, Any]) -> dict[str, Any]:
    return {
        "vertices": bytes(mesh.vertices),
        "faces": bytes(mesh.indices),
        "uv": bytes(mesh.texcoords[0]) if mesh.texcoords else None,
        "colors": bytes(mesh.colors[0]) if mesh.colors else None,
        "material": material.get("NAME", ""),
        "color": material.get("COLOR_DIFFUSE"),
        "texture": (material["TEXTURES"].get(assimp_py.TextureType_DIFFUSE) or [None])[0],
    }


def _main(path: str) -> None:
    # 3ds Max writes names in the author's code page, and the binding has no way to ask for lenient decoding.
    codecs.register_error("strict", codecs.replace_errors)
    steps = assimp_py.Process_Triangulate | assimp_py.Process_GlobalScale | assimp_py.Process_ValidateDataStructure
    try:
        scene: Any = assimp_py.import_file(path, steps)
    except (RuntimeError, ValueError, OSError) as error:
        sys.exit(str(error))
    meshes = [_mesh(mesh, scene.materials[mesh.material_index]) for mesh in scene.meshes]
    pickle.dump((_node(scene.root_node), meshes), sys.stdout.buffer)


if __name__ == "__main__":
    _main(sys.argv[1])
