"""A MuJoCo model with the URDF's collision shapes."""

from urllib.parse import unquote
from xml.etree import ElementTree

import mujoco

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.urdf import Urdf
from sim2real_bridge.dynamics.model import compile_spec, read_spec

MESH_TYPES = (".stl", ".obj")
HULL_VERTICES = 128


def compile_with_shapes(urdf: Urdf) -> tuple[mujoco.MjModel, list[str]]:
    """Also names the links with a mesh that is missing, or of a type that MuJoCo cannot read."""
    robot, shapeless = ElementTree.fromstring(urdf.xml), []
    for link in robot.findall("link"):
        for shape in link.findall("visual"):
            link.remove(shape)
        for shape in link.findall("collision"):
            mesh = shape.find("geometry/mesh")
            if mesh is not None and not _locate(mesh, urdf):
                link.remove(shape)
                shapeless.append(link.get("name", ""))
    spec = read_spec(urdf, robot)
    for asset in spec.meshes:
        asset.maxhullvert, asset.inertia = HULL_VERTICES, mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    return compile_spec(spec, urdf), list(dict.fromkeys(shapeless))


def _locate(mesh: ElementTree.Element, urdf: Urdf) -> bool:
    try:
        file = resolve(unquote(mesh.get("filename", "").removeprefix("file://")), urdf.file.parent)
    except FileError:
        return False
    mesh.set("filename", str(file))
    return file.suffix.lower() in MESH_TYPES and file.is_file()
